import hashlib
import pickle

import numpy as np
import pandas as pd
import pytest

from gradlab.errors import UserError
from gradlab.stages.clean import clean
from gradlab.stages.ingest import ingest
from tests.data.tables import assert_same_values, houses, read, saved, shipped_spec, spec_for

CLEAN = houses().to_csv(index=False)


@pytest.mark.parametrize("target", ["größe", " GRÖSSE ", 1, -3, "-3"])
def test_the_target_by_name_or_position(tmp_path, target):
    table = read(tmp_path, CLEAN, target=target)
    assert (table.target, table.features) == ("größe", ["town", "rooms", "price"])


def test_a_name_that_is_a_number_is_not_a_position(tmp_path):
    assert read(tmp_path, CLEAN.replace("rooms", "2024"), target=2024).target == "2024"


@pytest.mark.parametrize(
    "setting",
    [
        {"target": "roms"},
        {"id": "roms"},
        *({key: ["roms"]} for key in ("features", "drop", "categories", "money")),
        {"outliers": {"columns": ["roms"]}},
        {"cleaning": {"rule": {"column": "roms", "drop_if": "blank"}}},
    ],
)
def test_an_unknown_column_is_refused_before_the_rows_are_read(tmp_path, setting):
    ragged_far_down = houses(500).to_csv(index=False) + "1,2\n"
    with pytest.raises(UserError, match=r"no column 'roms'.*Did you mean 'rooms'"):
        read(tmp_path, ragged_far_down, **setting)


def test_the_target_is_never_a_feature(tmp_path):
    with pytest.raises(UserError, match="'price' is the target"):
        read(tmp_path, CLEAN, features=["rooms", "Price"])


def test_what_the_split_needs_is_there_under_its_own_names(tmp_path):
    spec = spec_for(
        saved(tmp_path, CLEAN), drop=["town", "größe"], outliers={"columns": ["GRÖSSE"]}
    )
    table = clean(ingest(spec, keep=("Town",)), spec)
    assert table.features == table.recipe.inputs == ["rooms"]
    expected = houses().rename(columns={"town": "Town", "größe": "GRÖSSE"})
    assert_same_values(table.frame[expected.columns], expected)


def test_a_test_file_in_another_form_follows_the_training_rows(tmp_path):
    test = houses(8).assign(town="Bern")
    path = saved(tmp_path, test.iloc[:, ::-1].to_csv(index=False, sep=";", decimal=","), "test.csv")
    table = read(tmp_path, CLEAN, test_path=str(path), max_rows=20)
    assert_same_values(table.frame, pd.concat([houses()[:20], test]))
    assert table.frame.index.tolist() == list(range(1, 29))
    assert table.held_out.tolist() == [False] * 20 + [True] * 8
    saved(tmp_path, test.drop(columns="rooms").to_csv(index=False), "test.csv")
    with pytest.raises(UserError, match=r"test\.csv has no column 'rooms'"):
        read(tmp_path, CLEAN, test_path=str(path))


def test_sources_are_recorded_by_name_and_content(tmp_path):
    assert read(tmp_path, CLEAN).record.params == {
        "source.data.file": "table.csv",
        "source.data.sha256": hashlib.sha256(CLEAN.encode()).hexdigest(),
        "source.data.rows": "30",
        "source.data.columns": "4",
    }


def test_declared_ids_name_the_rows_unless_they_repeat(tmp_path):
    table = read(tmp_path, "n,a,y\n9,1,1\n4,1,1\n7,2,1\n", id="n")
    assert (table.frame.index.tolist(), table.features, table.duplicates) == (
        [9, 4, 7],
        ["a"],
        None,
    )
    table = read(tmp_path, "n,a,y\n9,1,1\n4,1,1\n9,1,1\n", id="n")
    assert (table.frame.index.tolist(), table.duplicates.tolist()) == ([1, 2, 3], [0, 1, 0])
    table = read(tmp_path, "n,a,y\n9,1,1\n", id="n", test_path=str(tmp_path / "table.csv"))
    assert (table.frame.index.tolist(), table.duplicates) == ([1, 2], None)


@pytest.mark.parametrize("features", [None, ["rooms"]])
@pytest.mark.parametrize("row_ids", [False, True])
def test_duplicates_are_whole_source_rows_whatever_the_features(tmp_path, features, row_ids):
    order = np.random.default_rng(0).integers(0, 30, 60)
    content = houses().iloc[order].reset_index(drop=True).to_csv(index=row_ids)
    table = read(tmp_path, content, features=features)
    assert table.duplicates.tolist() == pd.factorize(order)[0].tolist()
    assert read(tmp_path, CLEAN, features=features).duplicates is None


def test_public_duplicates_ids_and_dates(public_data):
    wine = public_data / "tables/winequality-red.csv"
    copies = pd.Series(ingest(spec_for(wine)).duplicates).duplicated()
    assert copies.tolist() == pd.read_csv(wine, sep=";").duplicated().tolist()
    features = ingest(spec_for(public_data / "tables/hour.csv")).features
    assert features[:5] == ["dteday.year", "dteday.month", "dteday.day", "dteday.weekday", "season"]


def test_transactions_equal_a_pandas_merge(public_data):
    folder = public_data / "transactions"
    rows, cards, users = (
        pd.read_csv(folder / f"{n}_data.csv") for n in ("transactions", "cards", "users")
    )
    expected = rows.join(cards.set_index("id").drop(columns="client_id"), on="card_id")
    expected = expected.join(users.set_index("id"), on="client_id")
    spec = shipped_spec("transactions_rich", folder)
    expected[spec.money] = expected[spec.money].map(lambda cell: float(cell[1:]))
    expected[spec.categories] = expected[spec.categories].astype(str)
    expected["date.hour"] = pd.to_datetime(expected["date"]).dt.hour
    frame, names = ingest(spec).frame, [*spec.features, "amount"]
    assert_same_values(frame[names], expected[names])
    assert frame.index.tolist() == rows["id"].tolist()


def test_secrets_reach_nothing_even_with_every_column(public_data):
    table = ingest(shipped_spec("transactions", public_data / "transactions", features=None))
    assert not {"card_number", "cvv", "address"} & {*table.frame}
    assert b"Rose Lane" not in pickle.dumps(table)


@pytest.mark.parametrize("header", [True, False])
def test_a_test_file_without_the_target_is_one_to_predict(tmp_path, header):
    content = houses().drop(columns="price").to_csv(index=False, header=header)
    path = str(saved(tmp_path, content, "test.csv"))
    with pytest.raises(UserError, match=r"cannot test a model.*gradlab predict input=.*test\.csv"):
        read(tmp_path, houses().to_csv(index=False, header=header), test_path=path)
