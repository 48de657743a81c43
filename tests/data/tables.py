"""Small tables, and short ways to read them."""

from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from gradlab.data.spec import DatasetSpec
from gradlab.stages.ingest import ingest


def spec_for(path, **settings):
    return msgspec.convert(
        {"name": "table", "path": str(path), "target": -1} | settings, DatasetSpec
    )


def shipped_spec(name, path, **settings):
    with initialize_config_dir(str(Path(__file__).parents[2] / "conf"), version_base="1.3"):
        declared = OmegaConf.to_container(compose("config", [f"dataset={name}"]).dataset)
    return msgspec.convert(declared | {"path": str(path)} | settings, DatasetSpec)


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, content, **settings):
    return ingest(spec_for(saved(folder, content), **settings))


def column_of(folder, cells, delimiter=",", **settings):
    """What ingest makes of these cells, beside a target."""
    rows = "".join(f'"{cell}"{delimiter}1\n' for cell in cells)
    return read(folder, f"x{delimiter}y\n{rows}", **settings).frame["x"].tolist()


def houses(rows=30):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": np.resize(["Zürich", "São Paulo", "New York"], rows),
            "größe": rng.normal(0, 900, rows).round(2),
            "rooms": rng.integers(1, 6, rows),
            "price": rng.uniform(1e3, 1e6, rows).round(1),
        }
    )
    frame.loc[3, "größe"] = np.nan
    return frame


def assert_same_values(found, expected):
    def plain(frame):
        kinds = {n: float if c.dtype.kind in "if" else object for n, c in frame.items()}
        return frame.astype(kinds).reset_index(drop=True)

    pd.testing.assert_frame_equal(plain(found), plain(expected), check_exact=True)
