"""The names of the tags on gradlab's runs. Stored runs have them, so none may change."""

ROLE = "gradlab.role"  # trial, final, sweep or study
FORMAT = "gradlab.format"
CODE = "gradlab.code"
PROCESS = "gradlab.process"  # pid@host of the command that logs it
KEY = "gradlab.key"  # equal for the same settings, data and code
RECOMMENDED = "gradlab.recommended"  # on the run that ends a `train`: a trial's id, or nothing
FINAL = "gradlab.final"  # beside it: the id of the final model's run

# Of a trial
OUTCOME = "gradlab.outcome"
MESSAGE = "gradlab.message"  # why it has no model
SUBJECT = "gradlab.subject"
DATA = "gradlab.data"
GENERATED = "gradlab.generated"
SWEPT = "gradlab.swept"
CACHED = "gradlab.cached"
SHARED_BY = "gradlab.shared_by"
STANDING = "gradlab.standing"  # in the latest sweep that it was part of

# Of a final model
ORIGIN = "gradlab.trial"  # the id of the trial that it comes from

# Of a sweep
OPENED = "gradlab.opened"
FOLDER = "gradlab.folder"
N_TRIALS = "gradlab.trials"  # set once it has its verdict
MARGIN = "gradlab.margin"

# Of an experiment
USED = "gradlab.used"  # gradlab has logged to it
DESCRIBED = "gradlab.described"  # a hash of the description that gradlab last wrote

# MLflow's own
PARENT = "mlflow.parentRunId"
USER = "mlflow.user"
SOURCE = "mlflow.source.name"
COMMIT = "mlflow.source.git.commit"
DESCRIPTION = "mlflow.note.content"
COLOUR = "mlflow.runColor"
DATA_CONTEXT = "mlflow.data.context"


def member_of(sweep_id: str) -> str:
    """A trial has one parent, but belongs also to each later sweep that reuses it.

    The tag's value is its standing in that sweep, once there is a verdict.
    """
    return f"gradlab.sweep.{sweep_id}"


def view_of(sweep_id: str) -> str:
    """On the experiment."""
    return f"mlflow.sharedViewState.{sweep_id}"
