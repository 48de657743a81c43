"""A trained model on its own: stored, loaded and explained without the rest of the pipeline."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradlab.serving.model import Model

MODEL_FILE = "model.gradlab"


def _load_pyfunc(path: str) -> "Model":
    """MLflow calls this. Stored models name this module as their loader, so it may never move."""
    from gradlab.serving.archive import unpack

    return unpack(Path(path))
