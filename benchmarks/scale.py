"""The main job on generated transactions at full size, and on a tenth of that."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import GRADLAB, Workspace
from benchmarks.harness import Result
from gradlab.data import generated
from gradlab.data.sources import content_hash

LINEAR = 11  # the most that ten times the rows may cost and still count as linear


def measure(quick: bool) -> Iterator[Result]:
    rows = generated.FULL_SIZE // (10 if quick else 1)
    with TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch, "gradlab"))

        def on_new_files(count: int) -> tuple[str, ...]:
            folder = generated.write("transactions", Path(scratch, str(count)), count)
            return *GRADLAB, "train", f"dataset.path={folder}"

        workspace.run(*on_new_files(50_000), "experiment=models")  # makes the store and kernels
        tenth = workspace.watch(*on_new_files(rows // 10), "experiment=models")
        train = on_new_files(rows)
        whole = workspace.watch(*train, "experiment=models")
        work = f"experiment=models on {rows:,} rows, peak memory"
        yield Result(work, whole.gigabytes, 5, " GB", at_most=True, detail=f"{whole.seconds:.3g} s")
        for name, large, small, unit in [
            ("time", whole.seconds, tenth.seconds, "s"),
            ("peak memory", whole.gigabytes, tenth.gigabytes, "GB"),
        ]:
            work = f"{name}, {rows:,} rows over {rows // 10:,}"
            detail = f"{large:.3g} {unit} and {small:.3g} {unit}"
            yield Result(work, large / small, LINEAR, at_most=True, detail=detail)

        workspace.run(*train, "model=mean", "force=true")
        seconds = sum(workspace.metric(f"{stage}_seconds")[-1] for stage in ("ingest", "clean"))
        start = time.perf_counter()  # the cache is looked up by the files' content
        for file in Path(scratch, str(rows)).iterdir():
            content_hash(file)
        seconds += time.perf_counter() - start
        yield Result(
            f"ingest and clean {rows:,} rows from the cache", seconds, 2, " s", at_most=True
        )
