"""Which code and packages a result came from."""

import hashlib
import platform
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import Requirement

from gradlab.paths import PACKAGE, PIPELINES


def digest(*values: Any) -> str:
    """A short hash of plain values and settings."""
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:24]


def digest_of_files(files: Iterable[Path]) -> str:
    return digest(*(file.read_bytes() for file in sorted(files)))


@cache
def code_version() -> str:
    """A hash of gradlab's source, which unlike a commit also covers uncommitted edits."""
    package = [file for file in PACKAGE.rglob("*.py") if file.parent != PIPELINES]
    return digest(digest_of_files(package), digest_of_files(PIPELINES.glob("*.py")))


@cache
def git_commit() -> str | None:
    checkout = PIPELINES.parent
    if not (checkout / ".git").exists():
        return None
    answer = subprocess.run(["git", "rev-parse", "HEAD"], cwd=checkout, capture_output=True)
    return answer.stdout.decode().strip() if answer.returncode == 0 else None


@cache
def dependencies() -> list[Requirement]:
    return [Requirement(line) for line in metadata.requires("gradlab") or []]


@cache
def package_versions() -> dict[str, str]:
    """Python, gradlab, and those of its dependencies and extras that are installed."""
    versions = {"python": platform.python_version(), "gradlab": metadata.version("gradlab")}
    for requirement in dependencies():
        with suppress(metadata.PackageNotFoundError):
            versions[requirement.name] = metadata.version(requirement.name)
    return versions
