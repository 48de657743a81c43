"""stored/ holds models of each kind and each format version. They are never to be made again."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gradlab.errors import UserError
from gradlab.models.kinds import _CLASSES, kind_of
from gradlab.serving.archive import pack, unpack

STORED = Path(__file__).parent / "stored"
ROWS = pd.read_csv(STORED / "rows.csv")
PREDICTIONS = pd.read_csv(STORED / "predictions.csv")
BOOSTING = STORED / "1-boosting.gradlab"


def test_every_kind_has_a_stored_model():
    members = (member for file in STORED.glob("*.gradlab") for member in unpack(file).members)
    assert {kind_of(member.estimator) for member in members} == {*_CLASSES, "foreign"}


@pytest.mark.parametrize("name", ["2-network", "2-blend"])
def test_a_stored_model_gives_the_intervals_that_it_did(name):
    model = unpack(STORED / f"{name}.gradlab")
    made = model.predict(ROWS, interval=0.8, expected=model.log_target).add_prefix(f"{name} ")
    then = pd.read_csv(STORED / "predictions-2.csv").filter(like=name)
    pd.testing.assert_frame_equal(made, then, rtol=1e-5)  # the network works in single precision


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_stored_model_predicts_as_it_did(name, tmp_path):
    model = unpack(STORED / f"{name}.gradlab")
    np.testing.assert_allclose(model.predict(ROWS), PREDICTIONS[name], rtol=1e-12)
    np.testing.assert_allclose(model.predict(ROWS[5:6]), PREDICTIONS[name][5:6], rtol=1e-12)

    (tmp_path / "again").write_bytes(pack(model))
    np.testing.assert_array_equal(unpack(tmp_path / "again").predict(ROWS), model.predict(ROWS))


def changed(folder, member, change):
    with zipfile.ZipFile(BOOSTING) as old, zipfile.ZipFile(folder / "changed", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return folder / "changed"


def with_manifest(folder, **entries):
    return changed(folder, "model.json", lambda text: json.dumps(json.loads(text) | entries))


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(UserError, match=r"format version 99.*Upgrade"):
        unpack(with_manifest(tmp_path, format_version=99))


def test_damage_is_refused_or_harmless(tmp_path):
    whole, random, refused = BOOSTING.read_bytes(), np.random.default_rng(0), 0
    for position in random.integers(0, len(whole), 100):
        flipped = bytearray(whole)
        flipped[position] ^= 0xFF
        for content in flipped, whole[:position]:
            (tmp_path / "damaged").write_bytes(content)
            try:
                predicted = unpack(tmp_path / "damaged").predict(ROWS)
            except UserError as error:
                refused += "damaged" in str(error)
            else:
                np.testing.assert_allclose(predicted, PREDICTIONS["1-boosting"], rtol=1e-12)
    assert refused > 180


def test_no_code_runs_from_the_file(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    array = io.BytesIO()
    np.save(array, np.array([Trap()], dtype=object))
    for content in array.getvalue(), pickle.dumps(Trap()):
        with pytest.raises(UserError, match="damaged or not allowed"):
            unpack(changed(tmp_path, "estimator/start.npy", lambda _, new=content: new))
    with pytest.raises(UserError, match="damaged or not allowed"):
        unpack(with_manifest(tmp_path, kind="os:mkdir", params={"path": str(tmp_path / "ran")}))
    assert not (tmp_path / "ran").exists()
