"""Running whole commands, gradlab's and the peer scripts', each in a folder of its own."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

GRADLAB = (str(Path(sys.executable).with_name("gradlab")),)
MEMORY_POLL_SECONDS = 0.02

# Trees grown alike by gradlab and LightGBM, from all rows and columns, and never stopped early.
PLAIN_BOOSTING = (
    "model=boosting",
    "model.patience=null",
    "model.subsample=1.0",
    "model.max_features=1.0",
    "model.min_samples_leaf=20",
    "model.l2_penalty=0.0",
    "model.max_bins=255",
)


def peer(script: str) -> tuple[str, ...]:
    return sys.executable, str(Path(__file__).with_name("peers") / f"{script}.py")


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float  # the peak of resident memory, summed over the process tree


class Workspace:
    """A working folder, which holds an MLflow store and gradlab's stage cache."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder

    def run(self, *command: str) -> None:
        self._check(self._start(command))

    def watch(self, *command: str) -> Usage:
        """Run a command and follow its memory, which takes a little of the processor from it."""
        start, peak = time.perf_counter(), 0
        process = self._start(command)
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process))
            time.sleep(MEMORY_POLL_SECONDS)
        self._check(process)
        return Usage(time.perf_counter() - start, peak / 1e9)

    def empty_cache(self) -> None:
        shutil.rmtree(self.folder / ".gradlab", ignore_errors=True)

    def metric(self, key: str) -> list[float]:
        """The metric of each finished trial that has it, oldest first."""
        query = """
            SELECT value FROM latest_metrics JOIN runs USING (run_uuid)
            WHERE key = ? AND status = 'FINISHED' AND run_uuid NOT IN
                (SELECT run_uuid FROM tags WHERE key = 'gradlab.role' AND value != 'trial')
            ORDER BY start_time
        """
        with closing(sqlite3.connect(self.folder / "mlruns" / "mlflow.db")) as store:
            return [value for (value,) in store.execute(query, [key])]

    def recommended_artifact(self, name: str) -> Path:
        """A file of the trial that the latest sweep recommends."""
        query = """
            SELECT value FROM tags JOIN runs USING (run_uuid)
            WHERE key = 'gradlab.recommended' ORDER BY end_time DESC
        """
        with closing(sqlite3.connect(self.folder / "mlruns" / "mlflow.db")) as store:
            (run_id,) = store.execute(query).fetchone()
        return self.folder / "mlruns" / "artifacts" / run_id / "artifacts" / name

    def _start(self, command: tuple[str, ...]) -> psutil.Popen:
        # An inherited tracking URI would send thousands of runs to someone's real store.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MLFLOW_")}
        environment["MLFLOW_DISABLE_TELEMETRY"] = "true"
        with (self.folder / "output.log").open("wb") as log:
            return psutil.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=subprocess.STDOUT
            )

    def _check(self, process: psutil.Popen) -> None:
        if process.wait():
            output = (self.folder / "output.log").read_text(errors="replace")
            raise RuntimeError(f"{shlex.join(process.args)} failed:\n{output[-3000:]}")


def _resident_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):  # any of them may end while we look
        for process in [root, *root.children(recursive=True)]:
            total += process.memory_info().rss
    return total
