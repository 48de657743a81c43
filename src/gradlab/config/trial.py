"""One setting to train on one version of the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gradlab.config.schema import Config
from gradlab.data.sources import Source
from gradlab.provenance import digest


class Origin(NamedTuple):
    """The trial that a final model comes from."""

    archive: bytes  # its model, whose calibration the final one takes over
    # Known once it is logged.
    run_id: str = ""
    scores: Mapping[str, float] = {}  # on validation and test rows


@dataclass(frozen=True)
class Trial:
    swept: dict[str, str]
    config: Config
    source: Source
    key: str  # equal for the same settings, data and code
    family: str  # equal where one `fit_together` serves them all
    fit: str  # equal where they are cut from the very same fit
    origin: Origin | None = None  # for a final model

    def final(self, config: Config, origin: Origin) -> "Trial":
        key = digest(self.key, "final")
        return Trial(self.swept, config, self.source, key, key, key, origin)

    @property
    def name(self) -> str:
        """What sets it apart comes first, as the UI cuts names short."""
        words = [
            value if key == "model" else f"{key.rpartition('.')[2]}={value}"
            for key, value in self.swept.items()
        ]
        words += [] if "model" in self.swept else [self.config.model.name]
        return " ".join(["final", *words] if self.origin else words)
