"""The part of gradlab that loads a model, as a wheel to store beside it.

A model's requirements name this file, because on an index the name gradlab could be anyone's.
"""

from importlib import metadata
from pathlib import Path

from wheel.wheelfile import WheelFile

from gradlab.paths import PACKAGE

_NEEDED = (
    "__init__.py",
    "errors.py",
    "metrics.py",
    "record.py",
    "wording.py",
    "data/**/*.py",
    "models/**/*.py",
    "serving/*.py",
)


def write_loader_wheel(folder: Path) -> Path:
    version = metadata.version("gradlab")
    path = folder / f"gradlab-{version}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for file in sorted(file for pattern in _NEEDED for file in PACKAGE.glob(pattern)):
            wheel.writestr(file.relative_to(PACKAGE.parent).as_posix(), file.read_bytes())
        wheel.writestr(
            f"{wheel.dist_info_path}/METADATA",
            f"Metadata-Version: 2.1\nName: gradlab\nVersion: {version}\n",
        )
        wheel.writestr(
            f"{wheel.dist_info_path}/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
    return path
