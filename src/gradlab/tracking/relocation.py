"""Keeps a store whole when its folder is moved or copied, though MLflow's paths are absolute."""

import sqlite3
from contextlib import closing
from pathlib import Path

_FOLDER = "gradlab-artifacts"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def artifact_root(database: Path) -> str:
    return (database.parent / _FOLDER).as_uri()


def follow_move(database: Path) -> None:
    """Point every path under a former artifact root at the one now beside the database."""
    here = artifact_root(database)
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        former_roots = connection.execute(
            "SELECT DISTINCT artifact_location FROM experiments"
            " WHERE artifact_location GLOB ? AND artifact_location != ?",
            (f"file:*/{_FOLDER}", here),
        ).fetchall()
        for (former,) in former_roots:
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:former) + 1)"
                    f" WHERE substr({column}, 1, length(:former)) = :former",
                    {"here": here, "former": former},
                )
