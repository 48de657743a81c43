"""Which code and packages a result came from."""

import hashlib
import inspect
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from modulefinder import ModuleFinder
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec
from packaging.requirements import Requirement

from gradlab.paths import CHECKOUT, PACKAGE

_PACKAGES = Path(msgspec.__file__).parents[1]


def digest(*values: Any) -> str:
    """A short hash of plain values and settings."""
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:24]


def digest_of_files(files: Iterable[Path]) -> str:
    return digest(*(file.read_bytes() for file in sorted(files)))


@cache
def code_version() -> str:
    """A hash of gradlab's source, which unlike a commit also covers uncommitted edits."""
    return digest_of_files(PACKAGE.rglob("*.py"))


@cache
def git_commit() -> str | None:
    if not ((CHECKOUT / ".git").exists() and shutil.which("git")):
        return None
    answer = subprocess.run(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, capture_output=True)
    return answer.stdout.decode().strip() if answer.returncode == 0 else None


def holds_libraries(folder: str) -> bool:
    """Whether an entry of `sys.path` is Python's own, or one that packages are installed in."""
    return folder.startswith(sysconfig.get_path("stdlib")) or "-packages" in folder


@cache
def own_code_version(target: str) -> str:
    """A hash of the user's own code behind an estimator: its module, and all that it imports."""
    own = [folder for folder in sys.path if not holds_libraries(folder)]
    finder = ModuleFinder(own, excludes=["gradlab"])
    with suppress(ImportError):  # the last part of the name is the class, and no module
        finder.import_hook(target.replace(":", "."))
    files = {vars(module)["__file__"] for module in finder.modules.values()}
    files.add(inspect.getsourcefile(resolve_name(target)))  # which may be an installed package's
    return digest_of_files(Path(file) for file in files if file)


@cache
def dependencies() -> list[Requirement]:
    return [Requirement(line) for line in metadata.requires("gradlab") or []]


def package_versions() -> dict[str, str]:
    """Python, gradlab, and those of its dependencies and extras that are installed."""
    return _package_versions(_PACKAGES.stat().st_mtime_ns)  # a notebook may install an extra


@cache
def _package_versions(_last_install: int) -> dict[str, str]:
    versions = {"python": platform.python_version(), "gradlab": metadata.version("gradlab")}
    for requirement in dependencies():
        with suppress(metadata.PackageNotFoundError):
            versions[requirement.name] = metadata.version(requirement.name)
    return versions
