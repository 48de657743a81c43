"""The files behind a dataset, and what is in them."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from gradlab.data.spec import DatasetSpec
from gradlab.errors import UserError, suggestion


class DataChanged(UserError):
    """Results from two versions of the data must not pass for those of one."""


@dataclass(frozen=True)
class Source:
    spec: DatasetSpec  # its path is set
    stamps: dict[Path, tuple[int, int, int]]  # each file's size and times, from before its hash
    version: str  # a hash of the files' content
    is_generated: bool

    @property
    def size(self) -> int:
        return sum(size for size, *_ in self.stamps.values())

    @property
    def notes(self) -> list[str]:
        note = "The data is generated, not real. For a file of your own: dataset=table."
        return [note] if self.is_generated else []

    def check_unchanged(self) -> None:
        """Unlike a hash, this also notices a file that was replaced and then put back."""
        if not all(file.exists() and stamp(file) == then for file, then in self.stamps.items()):
            raise DataChanged("The data changed while the trials ran. Run the command again.")


def source_files(spec: DatasetSpec) -> list[Path]:
    """Every file that ingest reads."""
    return [*main_files(spec), *lookup_files(spec).values()]


def main_files(spec: DatasetSpec) -> list[Path]:
    """The main table, followed by its test rows where they are kept apart."""
    if spec.path is None:
        raise UserError(f"dataset={spec.name} needs a file: set dataset.path.")
    paths = [Path(path).expanduser() for path in (spec.path, spec.test_path) if path is not None]
    return [existing(path / spec.file if spec.file and path.is_dir() else path) for path in paths]


def lookup_files(spec: DatasetSpec) -> dict[str, Path]:
    """Each join's file. They lie in the dataset's folder, or beside its main table."""
    main = main_files(spec)[0]
    given = Path(str(spec.path)).expanduser()
    folder = given if given.is_dir() else main.parent
    files = [folder / join.file for join in spec.joins.values() if join]
    if files and given.is_file() and not any(file.exists() for file in files):
        raise UserError(
            f"dataset={spec.name} needs {files[0]} too. For one file, add dataset=table."
        )
    return {name: existing(folder / join.file) for name, join in spec.joins.items() if join}


def existing(path: Path) -> Path:
    """The path, once it is known to be a file."""
    if path.is_file():
        return path
    if path.is_dir():
        raise UserError(f"{path} is a folder, where a file is needed.")
    siblings = sorted(other.name for other in path.parent.glob("*"))
    hint = suggestion(path.name, siblings) if siblings else ""
    raise UserError(f"{path} does not exist. {hint}".strip())


def content_hash(path: Path | str) -> str:
    """The file's SHA-256, worked out once per process unless the file changes."""
    path = Path(path).resolve()
    return _sha256(path, stamp(path))


def stamp(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=256)
def _sha256(path: Path, _version: tuple[int, int, int]) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
