import io

import numpy as np
import pandas as pd
import pytest

from gradlab.data.checks.profile import profile

pytestmark = pytest.mark.filterwarnings("error")


def read(frame, train, test):
    splits = {"train": np.array(train, int), "val": np.array([], int), "test": np.array(test, int)}
    return pd.read_csv(io.BytesIO(profile(frame, splits)), index_col="column")


def test_a_small_table_by_hand():
    frame = pd.DataFrame(
        {
            "size": [1.0, 3.0, np.nan, -4.0, 14.0],
            "town": pd.Categorical(["a", "b", None, "a", "c"], ["a", "b", "c", "unused"]),
            "day": pd.to_datetime(["2020-01-02", None, "2020-03-04", None, "2020-02-01"]),
        }
    )
    size, town, day = (
        row.dropna().to_dict() for _, row in read(frame, [0, 1, 2], [3, 4]).iterrows()
    )
    assert size == {
        "type": "number",
        "blanks": 1,
        "min": "-4.0",
        "max": "14.0",
        "train_mean": 2,
        "test_mean": 5,
        "test_shift_in_train_sds": 3,
    }
    assert town == {
        "type": "category",
        "blanks": 1,
        "distinct": 3,
        "test_share_unseen_in_train": 0.5,
    }
    assert (day["type"], day["blanks"], day["max"][:10]) == ("date", 2, "2020-03-04")


def test_a_large_table_agrees_with_pandas():
    rng, rows = np.random.default_rng(0), 600_000
    codes = rng.integers(-1, 300_000, rows)
    frame = pd.DataFrame(
        {"drift": np.arange(rows), "shop": pd.Categorical.from_codes(codes, range(300_000))}
    )
    train, test = frame[:400_000], frame[400_000:]
    drift, shop = (row for _, row in read(frame, train.index, test.index).iterrows())
    assert (drift["min"], drift["max"]) == (0, rows - 1)
    assert drift["train_mean"] == pytest.approx(train.drift.mean(), rel=0.01)
    assert (shop["blanks"], shop["distinct"]) == (frame.shop.isna().sum(), frame.shop.nunique())
    unseen = 1 - test.shop.isin(train.shop.unique()).mean()
    assert shop["test_share_unseen_in_train"] == pytest.approx(unseen, abs=0.01)


def test_blank_and_constant_columns_without_a_test_split():
    frame = pd.DataFrame({"blank": np.nan, "constant": [7, 7], "none": pd.Categorical([None] * 2)})
    table = read(frame, [0, 1], [])
    assert table["blanks"].tolist() == [2, 0, 2]
    assert table.filter(like="test_").isna().all(axis=None)


def test_names_stay_text_and_categories_stay_private():
    frame = pd.DataFrame({"=1+1": [1, 2], 'größe, "net"': ["1 High Street", "2 High Street"]})
    table = read(frame, [0], [1])
    assert table.index.tolist() == ["'=1+1", 'größe, "net"']
    assert "High" not in table.to_csv()
