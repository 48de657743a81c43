"""One setting to train on one version of the data."""

from dataclasses import dataclass

from gradlab.config.schema import Config
from gradlab.data.sources import Source


@dataclass(frozen=True)
class Trial:
    swept: dict[str, str]
    config: Config
    source: Source
    key: str  # equal for the same settings, data and code
    family: str  # equal where one `fit_together` serves them all
    fit: str  # equal where they are cut from the very same fit

    @property
    def name(self) -> str:
        """What sets it apart comes first, as the UI cuts names short."""
        words = [
            value if key == "model" else f"{key.rpartition('.')[2]}={value}"
            for key, value in self.swept.items()
        ]
        return " ".join(words if "model" in self.swept else [*words, self.config.model.name])
