"""Finds a dataset's files, generating them if need be, and names them by their content."""

import shutil
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from gradlab.data import generated
from gradlab.data.sources import Source, content_hash, source_files, stamp
from gradlab.data.spec import DatasetSpec
from gradlab.paths import SCRATCH
from gradlab.provenance import digest, digest_of_files


def locate(dataset: DatasetSpec) -> Source:
    stands_in = dataset.path is None and dataset.generator is not None
    spec = replace(dataset, path=str(_generate(dataset))) if stands_in else dataset
    files = source_files(spec)
    stamps = {file: stamp(file) for file in files}
    is_generated = stands_in and dataset.generator != "diabetes"  # that one is real, only bundled
    return Source(spec, stamps, digest(*map(content_hash, files)), is_generated)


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
