import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.project import wait_until
from tests.slow.servers import PASSWORD, team_server

GATED = """
import os, time
from pathlib import Path
from sklearn.dummy import DummyRegressor

class Gated(DummyRegressor):
    '''Notes each fit in the file GATE.fits, and waits for the file GATE.open.'''

    free_params = frozenset({"copy"})

    def __init__(self, gate="a", copy=0):
        super().__init__()
        self.gate, self.copy = gate, copy

    def fit(self, X, y):
        with open(f"{self.gate}.fits", "a") as fits:
            print(os.getpid(), os.environ.get("SLURM_JOB_ID"), file=fits)
        while not Path(f"{self.gate}.open").exists():
            time.sleep(0.05)
        return super().fit(X, y)
"""


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with team_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def log_in(server, monkeypatch):
    """Becomes a new user, whose runs go to an experiment of their own."""

    def log_in():
        user = server.new_user()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.address)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", user)
        return user

    return log_in


class Gates:
    """Holds the fits of `model=gated`, so that a test acts at a known point and needs no luck."""

    def __init__(self, project):
        self.project, self.commands = project, []
        project.own_model("gated", "gated.Gated", GATED)

    def start(self, *arguments, **options):
        self.errors = self.project.folder / "errors.txt"
        with self.errors.open("w") as errors:
            self.commands.append(self.project.start(*arguments, stderr=errors, **options))
        return self.commands[-1]

    def fits(self, gate):
        """The pid and the Slurm job of each that has begun."""
        file = self.project.folder / f"{gate}.fits"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def reached(self, gate):
        self._wait_until(lambda: self.fits(gate))
        return self.fits(gate)[0]

    def heard(self, words):
        self._wait_until(lambda: words in self.errors.read_text())

    def open(self, *gates):
        for gate in gates:
            (self.project.folder / f"{gate}.open").touch()

    def _wait_until(self, condition):
        wait_until(lambda: condition() or self.commands[-1].poll() is not None)
        assert condition(), self.errors.read_text() + self.commands[-1].stdout.read()


@pytest.fixture
def gates(project):
    yield (gates := Gates(project))
    for command in gates.commands:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    if not (script := os.environ.get("GRADLAB_SLURM")):
        pytest.skip("needs a Slurm: set GRADLAB_SLURM to the script that starts one")
    folder = tmp_path_factory.mktemp("slurm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)  # its `sacct`
        try:
            subprocess.run(["bash", Path(script), "start", folder], check=True)
            yield
            subprocess.run(["scancel", "--me"], check=True)
            wait_until(lambda: not subprocess.check_output(["squeue", "--noheader"]))
        finally:
            subprocess.run(["bash", script, "stop", folder])
