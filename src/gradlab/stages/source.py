"""Finds a dataset's files, generating them if need be, and names them by their content."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from gradlab.data import generated
from gradlab.data.sources import content_hash, source_files
from gradlab.data.spec import DatasetSpec
from gradlab.paths import SCRATCH
from gradlab.provenance import digest, digest_of_files
from gradlab.record import Record


@dataclass(frozen=True)
class Source:
    spec: DatasetSpec  # its path is set
    hashes: dict[str, str]  # by file name
    size: int  # in bytes
    record: Record

    @property
    def version(self) -> str:
        return self.record.tags["gradlab.data"]


def locate(dataset: DatasetSpec) -> Source:
    stands_in = dataset.path is None and dataset.generator is not None
    spec = replace(dataset, path=str(_generate(dataset))) if stands_in else dataset
    files = source_files(spec)
    hashes = {f"{number}:{file.name}": content_hash(file) for number, file in enumerate(files)}

    invented = stands_in and dataset.generator != "diabetes"  # that one is real, only bundled
    record = Record(
        tags={"gradlab.data": digest(*hashes.values()), "gradlab.generated": str(invented).lower()}
    )
    if invented:
        record.notes.append(
            "The data is generated, not real. For a file of your own: dataset=table."
        )
    return Source(spec, hashes, sum(file.stat().st_size for file in files), record)


def _generate(dataset: DatasetSpec) -> Path:
    code = digest_of_files(Path(generated.__file__).parent.glob("*.py"))
    folder = SCRATCH / "generated" / f"{dataset.generator}-{digest(dataset.generated_rows, code)}"
    pointer = folder.with_suffix(".path")  # written last, so it vouches for whole files
    with FileLock(folder.with_suffix(".lock")):
        if not pointer.exists():
            shutil.rmtree(folder, ignore_errors=True)
            path = generated.write(str(dataset.generator), folder, dataset.generated_rows)
            pointer.write_text(str(path))
        return Path(pointer.read_text())
