"""A first command that is stopped while it creates the store."""

import signal
import sys

import pytest

from tests.project import Project

# Sends itself the signal amid MLflow's migrations, or amid the copying of the finished tables.
STOPPED = """
import os, sqlite3, sys
from pathlib import Path
from sqlalchemy import Engine, event
from gradlab.tracking.store import open_store

def stop(*_):
    os.kill(os.getpid(), int(sys.argv[1]))

class Copying(sqlite3.Connection):
    def backup(self, target):
        target.execute("PRAGMA cache_size = 1")  # so that pages reach the file
        super().backup(target, pages=50, progress=stop)

@event.listens_for(Engine, "before_cursor_execute")
def migrating(connection, cursor, statement, *_):
    if sys.argv[2] == "migrating" and "ALTER TABLE" in statement:
        stop()

connect = sqlite3.connect
sqlite3.connect = lambda *args, **options: connect(*args, factory=Copying, **options)
open_store(Path())
"""


@pytest.mark.parametrize("moment", ["migrating", "copying"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_store_still_opens(tmp_path, stop, moment):
    project = Project(tmp_path)
    stopped = project.command(
        *("-c", STOPPED, int(stop), moment),
        program=sys.executable,
        check=False,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert stopped.code == -stop, stopped.err
    project.run("descent")
    assert len(project.runs("study")) == 1
