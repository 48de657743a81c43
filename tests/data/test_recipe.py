import io
import json

import numpy as np
import pandas as pd
import pytest

from gradlab.data.generated import write
from gradlab.data.recipe import Recipe
from gradlab.errors import UserError
from gradlab.stages.ingest import ingest
from tests.data.tables import assert_same_values, houses, read, shipped_spec

GERMAN = "on;size;code;y\n13.01.2024;1.234,5;5;1\n02.03.2024;0,25;7;2\n01.02.2025;;5;3\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write("transactions", tmp_path_factory.mktemp("transactions"), 1500)


@pytest.mark.parametrize("features", [{}, {"features": None}], ids=["rich", "everything"])
def test_raw_rows_in_any_guise_give_the_training_features(folder, features):
    table = ingest(shipped_spec("transactions_rich", folder, **features))
    recipe = Recipe.from_files(table.recipe.to_files())
    typed = pd.read_csv(folder / "transactions_data.csv")
    for raw in (
        typed.iloc[:, ::-1],
        typed.astype(object),
        typed.astype({"mcc": float, "use_chip": "category", "date": "datetime64[s]"}),
        pd.read_csv(folder / "transactions_data.csv", dtype=str, keep_default_na=False),
        pd.DataFrame(json.loads(typed.to_json(orient="records"))),
    ):
        assert_same_values(recipe.apply(raw).features, table.frame[table.features])
    example = pd.DataFrame(
        json.loads(json.dumps(recipe.example().to_dict("list"), allow_nan=False))
    )
    assert_same_values(recipe.apply(example).features, table.frame[table.features][:5])
    assert recipe.apply(typed[:0]).features.shape == (0, len(table.features))


def test_only_what_the_features_need_is_stored(folder):
    recipe = ingest(shipped_spec("transactions", folder)).recipe
    assert recipe.inputs == ["client_id", "card_id"]
    lookups = [content for name, content in recipe.to_files().items() if name.endswith("parquet")]
    assert [list(pd.read_parquet(io.BytesIO(content)))[1:] for content in lookups] == [
        ["credit_limit"],
        ["per_capita_income", "yearly_income", "credit_score", "current_age"],
    ]


@pytest.mark.parametrize(
    ("on", "size", "expected"),
    [("01.02.2024", "1.234", 1234), ("01/02/2024", "1,234", 1.234), ("2024-02-01", 1.234, 1.234)],
)
def test_one_row_is_read_as_in_training(tmp_path, on, size, expected):
    recipe = read(tmp_path, GERMAN, categories=["code"]).recipe
    row = recipe.apply(pd.DataFrame({"on": [on], "SIZE": [size], "code": [5.0]})).features.iloc[0]
    assert row[["on.month", "on.day", "size", "code"]].tolist() == [2, 1, expected, "5"]


def test_blanks_and_unseen_categories_pass_through(tmp_path):
    recipe = read(tmp_path, GERMAN, categories=["code"]).recipe
    raw = pd.DataFrame({"on": np.nan, "size": None, "code": ["new", None]}, index=[7, 3])
    features = recipe.apply(raw).features
    assert features.index.tolist() == [7, 3]
    assert features["code"].tolist() == ["new", np.nan]
    assert features.drop(columns="code").isna().all(axis=None)


def test_columns_without_names_go_by_position(tmp_path):
    table = read(tmp_path, houses().to_csv(index=False, header=False), target=1)
    for raw in (houses(), houses().drop(columns="größe")):
        features = table.recipe.apply(raw.set_axis(range(raw.shape[1]), axis=1)).features
        assert_same_values(features, table.frame[table.features])


def test_a_missing_column_is_named(tmp_path):
    recipe = read(tmp_path, houses().to_csv(index=False)).recipe
    with pytest.raises(UserError, match=r"no column 'rooms'.*Did you mean 'room'"):
        recipe.apply(houses().rename(columns={"rooms": "room"}))


def test_damaged_files(folder):
    files = ingest(shipped_spec("transactions", folder)).recipe.to_files()
    for name in files:
        with pytest.raises(UserError, match="damaged"):
            Recipe.from_files(files | {name: files[name][:-20]})
