"""gradlab from Python: the same settings as the commands, and the same runs."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradlab.paths import SCRATCH
from gradlab.running.server import start_server

if TYPE_CHECKING:
    import pandas as pd

    from gradlab.running.result import Result
    from gradlab.serving.model import Model

AnyPath = str | PathLike[str]


def train(
    data: "pd.DataFrame | AnyPath | None" = None,
    target: str | int | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    root: AnyPath = ".",
) -> "Result":
    """Train one trial or a sweep, and log it to MLflow. A failed trial is in the result.

    Parameters
    ----------
    data : a DataFrame, a file, or a folder of transaction files. None leaves it to `settings`.
    target : the column to predict.
    settings : as on the command line, such as {"experiment": "models", "split.test": 0.2}.
    grid : the values to sweep over, such as {"model.max_depth": [2, 4, 6]}.
    root : the folder that holds mlruns/ and any conf/ of your own.
    """
    start_server(quiet=True)  # first, so that its imports run beside ours
    from gradlab.config.composing import asks_for_a_sweep, compose, dotted, overrides_of
    from gradlab.config.hydra_errors import plain_hydra_errors
    from gradlab.running.grid import grid_request, point_request
    from gradlab.running.runner import run

    folder = Path(root).expanduser().resolve()
    given = _dataset_settings(data, target, folder) | dotted(settings or {})
    with plain_hydra_errors(), compose(folder, overrides_of(given, grid or {})) as (loader, config):
        is_sweep = grid or asks_for_a_sweep(config)
        request = (
            grid_request(loader, config, folder) if is_sweep else point_request(config, folder)
        )
    return run(request)


def compare(
    sweep: str | Sequence[str] = "latest",
    *,
    runs: Sequence[str] = (),
    objective: str = "auto",
    level: float = 0.95,
    margin: float | None = None,
    root: AnyPath = ".",
) -> "Result":
    """The verdict on one sweep, on several together, or on a list of runs."""
    from gradlab.config.commands import Compare
    from gradlab.config.typed import typed
    from gradlab.running import comparison

    settings = {
        "sweep": sweep if isinstance(sweep, str) else ",".join(sweep),
        "runs": list(runs),
        "objective": objective,
        "level": level,
        "margin": margin,
        "output": None,
    }
    return comparison.compare(typed(settings, Compare), Path(root).expanduser())


def load_model(run: AnyPath = "best", *, root: AnyPath = ".") -> "Model":
    """`best`, a run id, `models:/NAME@ALIAS`, or a model's folder or file."""
    from gradlab.running.loading import find_model

    return find_model(str(run), Path(root).expanduser())[0]


def _dataset_settings(data: Any, target: str | int | None, root: Path) -> dict[str, Any]:
    from gradlab.data.formats.frames import save_frame

    settings: dict[str, Any] = {} if target is None else {"dataset.target": target}
    if data is None:
        return settings
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser().absolute()
    else:
        path = save_frame(data, root / SCRATCH / "frames")
    # Relative where possible, as on the command line: the folder may move.
    settings["dataset.path"] = path.relative_to(root) if path.is_relative_to(root) else path
    return settings if path.is_dir() else {"dataset": "table"} | settings
