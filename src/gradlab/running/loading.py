"""Loads the model that a user means."""

from pathlib import Path

from gradlab.serving.archive import unpack
from gradlab.serving.model import Model


def find_model(reference: str, root: Path) -> tuple[Model, str]:
    """The model, and where it is from. One in a folder or a file needs no store."""
    if reference != "best" and (path := Path(reference).expanduser()).exists():
        return unpack(path), str(path)
    from gradlab.tracking.lookup import find_trial
    from gradlab.tracking.store import open_store

    trial = find_trial(open_store(root), reference)
    return trial.model(), trial.description
