"""A trial's model as one of MLflow's logged models. Its files are stored once.

In a local store the run's `model` folder has them too, as hard links. Elsewhere MLflow resolves
`runs:/ID/model` to the run's logged model of that name.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelOutput, Run
from mlflow.exceptions import MlflowException

from gradlab.record import PackedModel
from gradlab.tracking import tags
from gradlab.tracking.store import Store, local_folder, plain_errors

NAME = "model"


def log_model(store: Store, run: Run, packed: PackedModel, params: Mapping[str, str]) -> str:
    """Returns the logged model's id."""
    from gradlab.tracking.packaging import model_files  # reading runs needs none of its imports

    run_id = run.info.run_id
    origin = {key: run.data.tags[key] for key in (tags.ROLE, tags.USER, tags.SOURCE)}
    model = store.client.create_logged_model(
        run.info.experiment_id, NAME, run_id, origin, dict(params)
    )
    store.write_files(model, model_files(packed, run_id, model.model_id))
    if (own := local_folder(model)) and (of_run := local_folder(run)):
        _link_files(own, of_run / NAME)
    store.client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
    store.client.finalize_logged_model(model.model_id, "READY")
    return model.model_id


@plain_errors()
def logged_model_of(store: Store, run: Run) -> LoggedModel | None:
    """None for a run of format 1, and if someone has deleted the model."""
    if not (run.outputs and run.outputs.model_outputs):
        return None
    try:
        return store.client.get_logged_model(run.outputs.model_outputs[0].model_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def model_file(store: Store, run: Run, name: str) -> tuple[Run | LoggedModel, str]:
    """What holds a file of the run's model, and its path there."""
    model = None if local_folder(run) else logged_model_of(store, run)
    return (model, name) if model else (run, f"{NAME}/{name}")


def _link_files(source: Path, target: Path) -> None:
    target.mkdir(parents=True)
    for file in source.iterdir():
        try:
            (target / file.name).hardlink_to(file)
        except OSError:  # some file systems have no links
            shutil.copyfile(file, target / file.name)
