"""Keeps a store whole when its folder is moved or copied, though MLflow's paths are absolute."""

import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

_LAST_SEEN = "gradlab.store_folder"  # a tag of the default experiment, which cannot be deleted
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def artifact_root(database: Path) -> str:
    return (database.parent / "artifacts").as_uri()


def follow_move(database: Path) -> None:
    """Point every path under the store's former folder at the folder that it is in now."""
    here = database.parent
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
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
