"""Where things are. Relative paths lie under the root: the folder that a command was started in."""

from pathlib import Path

PACKAGE = Path(__file__).parent
CHECKOUT = PACKAGE.parents[1]
# A wheel carries conf/ inside the package; a checkout has it at its top.
CONF = (PACKAGE if (PACKAGE / "conf").is_dir() else CHECKOUT) / "conf"

STORE = Path("mlruns")
# Everything in here can be made again, so `make clean` deletes it.
SCRATCH = Path(".gradlab")


def config_folders(root: Path) -> list[Path]:
    """The user's own files come first, and so win."""
    own = (root / "conf").resolve()
    return [own, CONF] if own.is_dir() and not own.samefile(CONF) else [CONF]
