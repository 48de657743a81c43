"""Gradient descent on a parabola, at several learning rates."""

from gradlab.config.commands import Descent
from gradlab.entry import run_command


def main(settings: Descent) -> None:
    from gradlab.stages.descent import descent_study
    from gradlab.tracking.runs import ending, start_run, write_record
    from gradlab.tracking.store import open_store
    from gradlab.tracking.views import how_to_open

    record, store = descent_study(settings), open_store()
    experiment_id = store.experiment_id(settings.mlflow_experiment)
    run = start_run(store, experiment_id, "descent on a parabola", {"gradlab.role": "study"})
    with ending(store, run):
        write_record(store, run, record)
    print(*record.notes, "", how_to_open(store, run), sep="\n")


if __name__ == "__main__":
    run_command("descent", Descent, main)
