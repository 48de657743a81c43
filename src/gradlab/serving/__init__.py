"""A trained model on its own: stored, loaded and explained without the rest of the pipeline."""

from pathlib import Path
from typing import Any

MODEL_FILE = "model.gradlab"


class _Pyfunc:
    """A model as MLflow calls it. Its params have no null, so an interval of 0 means none."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        options = {name: value for name, value in (params or {}).items() if value}
        return self.model.predict(model_input, **options)


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this. Stored models name this module as their loader, so it may never move."""
    from gradlab.serving.archive import unpack

    return _Pyfunc(unpack(Path(path)))
