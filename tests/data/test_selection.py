import numpy as np
import pandas as pd
import pytest

from tests.data.tables import houses, read

ROWS = 40
RANDOM = np.random.default_rng(1)


def features_with(folder, name, values, **settings):
    frame = pd.concat([pd.Series(values, name=name), houses(ROWS)], axis=1)
    return read(folder, frame.to_csv(index=False), **settings)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("instant", range(250, 250 + ROWS), "row id"),
        ("shuffled", RANDOM.permutation(ROWS), "row id"),
        ("OrderID", RANDOM.choice(10**6, ROWS, replace=False), "row id"),
        ("order_id", [f"A{i}" for i in range(ROWS)], "row id"),
        ("review", [f"It was house number {i % 30} for us" for i in range(ROWS)], "free text"),
        ("spare", [None] * ROWS, "blank"),
        ("Card Number", [1, 2] * 20, "private"),
        ("cvv", [123, "oops"] * 20, "private"),
        ("home_address", ["462 Rose Lane", "3606 Federal Boulevard"] * 20, "private"),
        ("paid_with", [4111111111111111, 378282246310005] * 20, "private"),
    ],
)
def test_left_out_and_said_so(tmp_path, name, values, reason):
    table = features_with(tmp_path, name, values)
    assert list(table.frame) == list(houses())
    assert f"{name} ({reason})" in table.record.notes[-1]
    assert name.encode() not in b"".join(table.recipe.to_files().values())


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("built", range(1980, 1980 + ROWS)),
        ("x", range(ROWS)),
        ("area", RANDOM.choice(5000, ROWS, replace=False)),
        ("price index", RANDOM.choice(5000, ROWS, replace=False)),
        ("store_id", [1, 2] * 20),
        ("address", ["U", "R"] * 20),
    ],
)
def test_lookalikes_stay(tmp_path, name, values):
    assert name in features_with(tmp_path, name, values).features


def test_named_features_are_never_left_out(tmp_path):
    assert features_with(tmp_path, "id", range(ROWS), features=["id"]).features == ["id"]
