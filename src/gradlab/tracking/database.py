"""The SQLite file of a local store: creating it, quick commits, and following a move."""

import atexit
import logging
import shutil
import sqlite3
import threading
from contextlib import closing, suppress
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from urllib.parse import quote

import psutil
from mlflow import MlflowClient
from sqlalchemy import event
from sqlalchemy.pool import Pool

from gradlab.tracking import quietly

_LAST_SEEN = "gradlab.store_folder"  # a tag of the default experiment, which cannot be deleted
_LOCAL_FILE_SYSTEMS = {
    *("apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "jfs", "overlay"),
    *("tmpfs", "ufs", "xfs", "zfs"),
}
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_migrating = threading.Lock()  # Alembic has one context for the whole process


def uri_of(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"


def set_up(database: Path) -> None:
    """Make the file ready for MLflow. The caller holds its lock."""
    if not (is_local := _is_on_local_disk(database)):
        _use_rollback_journal(database)
    if _is_empty(database):
        _create(database)
    if is_local:
        _use_write_ahead_log(database)
    _follow_move(database, database.parent)


def readable_copy(database: Path) -> Path:
    """For a store that cannot be written to: even reading one, SQLite and MLflow would write."""
    folder = Path(mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for file in filter(Path.exists, [database, Path(f"{database}-wal")]):
        shutil.copyfile(file, folder / file.name)
    _follow_move(folder / database.name, database.parent)
    return folder / database.name


def _is_empty(database: Path) -> bool:
    """True also for one whose creation was cut short, as the default experiment comes last."""
    tables = {name for (name,) in _execute(database, "SELECT name FROM sqlite_master")}
    holders = tables & {"experiments", "registered_models"}
    return not any(_execute(database, f"SELECT 1 FROM {table} LIMIT 1") for table in holders)


def _create(database: Path) -> None:
    """MLflow makes its tables one by one, so they are made elsewhere and then copied at once."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if any(database.parent.glob("*/meta.yaml")):
        logging.getLogger(__name__).warning(
            f"{database.parent} holds runs in MLflow's old file format, which are left alone and "
            "not shown. To convert them into a store of their own, run "
            "`mlflow migrate-filestore --source . --target sqlite:///old.db`."
        )
    with _migrating, TemporaryDirectory() as folder, quietly():
        draft = Path(folder, database.name)
        SqlAlchemyStore(uri_of(draft), str(database.parent)).engine.dispose()
        with closing(sqlite3.connect(draft)) as source, closing(_connect(database)) as target:
            source.backup(target)
    # This process may still hold connections to a deleted store of the same name.
    client = MlflowClient(uri_of(database), uri_of(database))
    client._tracking_client.store.engine.dispose()


@cache
def _checkpoint_at_exit(database: Path) -> None:
    """So that the database file holds everything, should someone copy it alone."""

    @atexit.register
    def checkpoint() -> None:
        with suppress(sqlite3.Error):
            if database.exists():
                _execute(database, "PRAGMA wal_checkpoint(PASSIVE)")


def _is_on_local_disk(database: Path) -> bool:
    mounts = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    nearest = next((mounts[folder] for folder in database.parents if folder in mounts), None)
    return nearest in _LOCAL_FILE_SYSTEMS


def _use_rollback_journal(database: Path) -> None:
    """The write-ahead log needs shared memory, which machines that share a folder do not have.

    A store may have come with that log. Under an exclusive lock it is read without such memory.
    """
    with closing(_connect(database)) as connection:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("PRAGMA journal_mode = DELETE")


def _use_write_ahead_log(database: Path) -> None:
    """MLflow commits five times for a run, and each would wait twice for the disk.

    Readers then never block a writer. A power cut may lose the last commits, but harms none.
    """
    if not event.contains(Pool, "connect", _sync_only_at_checkpoints):
        event.listen(Pool, "connect", _sync_only_at_checkpoints)
    _execute(database, "PRAGMA journal_mode = WAL")
    _checkpoint_at_exit(database)


def _sync_only_at_checkpoints(connection: Any, _: object) -> None:
    is_sqlite = isinstance(connection, sqlite3.Connection)
    if is_sqlite and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")


def _follow_move(database: Path, here: Path) -> None:
    """MLflow's paths are absolute: point those under the store's former folder at `here`."""
    with closing(_connect(database)) as connection, connection:
        noted = connection.execute(
            "SELECT value FROM experiment_tags WHERE experiment_id = 0 AND key = ?", [_LAST_SEEN]
        ).fetchone()
        if noted == (str(here),):
            return
        connection.execute(
            "REPLACE INTO experiment_tags (experiment_id, key, value) VALUES (0, ?, ?)",
            [_LAST_SEEN, str(here)],
        )
        if noted:
            former = Path(noted[0])
            spellings = (former.as_uri(), here.as_uri()), (str(former), str(here))
            for (old, new), (table, column) in product(spellings, _PATH_COLUMNS):
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:former) + 1)"
                    f" WHERE substr({column}, 1, length(:former)) = :former",
                    {"here": f"{new}/", "former": f"{old}/"},
                )


def _connect(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(database, timeout=60)


def _execute(database: Path, statement: str) -> list[Any]:
    with closing(_connect(database)) as connection:
        return connection.execute(statement).fetchall()
