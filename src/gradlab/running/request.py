"""What the runner is asked for. Workers read it, so it imports nothing of Hydra's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gradlab.config.schema import Options


class Point(NamedTuple):
    swept: dict[str, str]  # the settings that the sweep chose
    settings: dict[str, Any]  # the whole config that they give


@dataclass(frozen=True)
class Request:
    sweep_name: str | None  # None for a lone trial
    points: list[Point]
    options: Options
    root: Path  # holds the store, and is where relative paths start
