import io
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from gradlab.data import encoding
from gradlab.data.encoding import Encoder
from tests.data.tables import read

PRICES = {"None": 0, "NA": 50, "": 70, "Brick": 100, "Stone": 200}


def veneers(*levels):
    rows = [f"{level},{i % 7},{PRICES[level] + i % 7}\n" for i, level in enumerate(levels * 9)]
    return "veneer,area,price\n" + "".join(rows)


def fitted(tmp_path, content, categories):
    table = read(tmp_path, content)
    features = table.frame[table.features]
    stored = json.dumps(asdict(Encoder.fit(features, categories, "mean", True)))
    return table, Encoder(**json.loads(stored))


def test_none_na_and_blank_are_three_levels(tmp_path):
    table, encoder = fitted(tmp_path, veneers(*PRICES), "one_hot")
    X, y = encoder.transform(table.frame), table.frame["price"]
    assert LinearRegression().fit(X, y).score(X, y) == pytest.approx(1)
    assert "veneer = (blank)" in encoder.output_names
    assert "keep_default_na=False" in table.record.notes[-1]


@pytest.mark.parametrize("categories", ["one_hot", "ordinal", "native"])
@pytest.mark.parametrize(("trained", "later"), [("None", ""), ("NA", "NA"), ("", "None")])
def test_rows_are_encoded_alike_whether_or_not_pandas_blanked_them(
    tmp_path, categories, trained, later
):
    table, encoder = fitted(tmp_path, veneers(trained, "Brick", "Stone"), categories)
    expected = pd.DataFrame(encoder.transform(table.frame)).to_csv(index=False)
    for keep in (True, False):
        raw = pd.read_csv(io.StringIO(veneers(later, "Brick", "Stone")), keep_default_na=keep)
        features = table.recipe.apply(raw).features
        assert pd.DataFrame(encoder.transform(features)).to_csv(index=False) == expected
        assert encoder.count_unseen(features) == {"veneer": 0}


def test_a_blank_that_training_never_saw_is_no_other_level(tmp_path):
    table, encoder = fitted(tmp_path, veneers("Brick", "Stone"), "one_hot")
    features = table.recipe.apply(
        pd.DataFrame({"veneer": [None, "Glass", "Stone"], "area": 1})
    ).features
    assert encoder.transform(features)[:, 1:].tolist() == [[0, 0], [0, 0], [0, 1]]


def test_format_1_still_gives_blanks_and_none_the_commonest_level():
    encoder = Encoder("ordinal", ["x", "town"], {"town": ["a", "b"]}, False, [7.0, 1.0])
    frame = pd.DataFrame({"x": np.nan, "town": pd.Categorical(["a", None, "None", "new"])})
    assert encoder.transform(frame).tolist() == [[7, 0], [7, 1], [7, 1], [7, -1]]


def test_the_sparse_matrix_equals_the_dense_one(tmp_path, monkeypatch):
    table, dense = fitted(tmp_path, veneers(*PRICES), "one_hot")
    monkeypatch.setattr(encoding, "DENSE_CELLS", 0)
    _, sparse = fitted(tmp_path, veneers(*PRICES), "one_hot")
    assert (sparse.transform(table.frame).toarray() == dense.transform(table.frame)).all()
