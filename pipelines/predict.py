"""Adds a stored model's predictions to a file, or explains one of them."""

from pathlib import Path

from gradlab.config.commands import Predict
from gradlab.entry import run_command


def main(settings: Predict) -> None:
    from gradlab.serving.explain import explain_row
    from gradlab.serving.files import predict_file
    from gradlab.tracking.lookup import find_trial_with_model
    from gradlab.tracking.store import open_store

    trial = find_trial_with_model(open_store(), settings.run)
    model, rows = trial.model(), Path(settings.input).expanduser()
    print(f"Model: {trial.name} (run {trial.id[:8]})")
    if settings.output:
        tolerance = float(trial.params["accuracy_tolerance"])
        print(predict_file(model, rows, Path(settings.output).expanduser(), tolerance))
    if settings.explain:
        print(explain_row(model, rows, settings.explain))


if __name__ == "__main__":
    run_command("predict", Predict, main)
