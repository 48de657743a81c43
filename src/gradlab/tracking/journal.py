"""Makes SQLite's commits cheap. MLflow makes five for a run, each waiting twice for the disk."""

import atexit
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import event
from sqlalchemy.pool import Pool


def use_write_ahead_log(database: Path) -> None:
    """Readers then never block a writer. A power cut may lose the last commits, but harms none."""
    if not event.contains(Pool, "connect", _sync_only_at_checkpoints):
        event.listen(Pool, "connect", _sync_only_at_checkpoints)
    _execute(database, "PRAGMA journal_mode = WAL")
    atexit.register(_checkpoint, database)


def _sync_only_at_checkpoints(connection: Any, _: object) -> None:
    is_sqlite = isinstance(connection, sqlite3.Connection)
    if is_sqlite and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")


def _checkpoint(database: Path) -> None:
    """So that the database file holds everything, should someone copy it alone."""
    with suppress(sqlite3.Error):
        if database.exists():
            _execute(database, "PRAGMA wal_checkpoint(PASSIVE)")


def _execute(database: Path, statement: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        connection.execute(statement)
