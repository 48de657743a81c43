"""A user's folder, and two ways to run gradlab in it."""

import contextlib
import io
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil

from gradlab.commands import cli
from gradlab.tracking.store import local_folder, open_store

CHECKOUT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
TABLE = ("dataset=table", "dataset.path=houses.csv", "dataset.target=price")
HOUSES = (*TABLE, "split=random")  # one split is a tenth of the fits
MODELS = (
    "mean,batch_gd,sgd,normal_equation,boosting,tree,network,"
    "sklearn_ridge,sklearn_hist_gb,lightgbm,xgboost,catboost"
)


def houses(n_rows=400, seed=0):
    """Numbers, whole numbers with blanks, a category, a date and a group."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": random.uniform(30, 200, n_rows).round(1),
            "rooms": pd.array(random.integers(1, 7, n_rows), "Int64"),
            "town": random.choice(["Aachen", "Bonn", "Köln"], n_rows),
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 999, n_rows), "D"),
            "estate": [f"estate {number}" for number in random.integers(0, 40, n_rows)],
        }
    )
    price = 2 * frame.area + 9 * frame.rooms + 60 * (frame.town == "Köln") * (frame.area > 100)
    frame["price"] = (price + random.normal(0, 25, n_rows)).astype(float).round(2)
    frame.loc[::17, "rooms"] = None
    return frame


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@dataclass
class Project:
    folder: Path

    def __post_init__(self):
        self.folder.mkdir(exist_ok=True)
        if not (self.folder / "houses.csv").exists():
            houses().to_csv(self.folder / "houses.csv", index=False)

    def run(self, *arguments, check=True):
        """In this process, which spares the imports, and with one worker."""
        arguments = [*map(str, arguments), *(["workers=1"] if arguments[0] == "train" else [])]
        out, err, code = io.StringIO(), io.StringIO(), 0
        handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)}
        with (
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            mock.patch.object(sys, "argv", ["gradlab", *arguments]),
        ):
            try:
                cli.main()
            except SystemExit as exit:
                code = exit.code
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if isinstance(code, str):
            print(code, file=err)
        return _checked(Outcome(int(bool(code)), out.getvalue(), err.getvalue()), check)

    def refusal(self, *arguments):
        """The one line with which a command fails."""
        outcome = self.run(*arguments, check=False)
        assert outcome.code != 0
        notices = "Compiling", "Waiting"  # which a cold or a busy machine may add
        (line,) = (line for line in outcome.err.splitlines() if not line.startswith(notices))
        return line

    def start(self, *arguments, program=BIN / "gradlab", env=None, **options):
        """The real command, in a process group of its own."""
        return subprocess.Popen(
            [program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            text=True,
            start_new_session=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    def command(self, *arguments, check=True, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=900)
        return _checked(Outcome(process.returncode, out, err), check)

    @property
    def store(self):
        return open_store(self.folder)

    def runs(self, role):
        """Oldest first."""
        found = self.store.search(f"tags.`gradlab.role` = '{role}'")
        return sorted(found, key=lambda run: run.info.end_time or 0)

    def trials(self):
        return self.runs("trial")

    def own_model(self, name, target, code):
        """A model of the user's, with its module in the working folder."""
        (self.folder / f"{target.partition('.')[0]}.py").write_text(code)
        (self.folder / "conf/model").mkdir(parents=True, exist_ok=True)
        (self.folder / f"conf/model/{name}.yaml").write_text(f"name: {name}\n_target_: {target}")

    def train(self, *arguments):
        """Runs one trial, and returns its run."""
        self.run("train", *arguments)
        return self.trials()[-1]


def _checked(outcome, check):
    assert not check or outcome.code == 0, outcome.out + outcome.err
    return outcome


def artifact(run, name):
    return local_folder(run) / name


def scores(run):
    return {
        key: value
        for key, value in run.data.metrics.items()
        if key.startswith(("train_", "val_", "test_")) and not key.endswith("_seconds")
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@contextlib.contextmanager
def serving(process, port):
    """Waits until the process listens on the port, and ends it afterwards."""

    def is_listening():
        assert process.poll() is None, process.communicate()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening)
        yield f"http://127.0.0.1:{port}"
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in (*psutil.Process(process.pid).children(recursive=True), process):
                member.kill()
        process.wait()
