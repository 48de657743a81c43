"""Where things are. Relative paths lie under the directory that a command was started in."""

from pathlib import Path

PACKAGE = Path(__file__).parent
# A wheel carries conf/ and pipelines/ inside the package; a checkout has them at its top.
_SHIPPED = PACKAGE if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1]
CONF = _SHIPPED / "conf"
PIPELINES = _SHIPPED / "pipelines"

USER_CONF = Path("conf")
STORE = Path("mlruns")
# Everything in here can be made again, so `make clean` deletes it.
SCRATCH = Path(".gradlab")
