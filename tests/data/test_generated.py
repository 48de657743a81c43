import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import scale

from gradlab.data import generated
from gradlab.data.generated import tables, transactions
from gradlab.errors import UserError

STUDY_FEATURES = [
    "per_capita_income",
    "yearly_income",
    "credit_limit",
    "credit_score",
    "current_age",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return generated.write("transactions", tmp_path_factory.mktemp("generated"))


def read_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def joined(folder):
    purchases, users, cards = (pd.read_csv(folder / name) for name in transactions.FILES[:3])
    table = purchases.merge(users.rename(columns={"id": "client_id"}), validate="m:1").merge(
        cards.rename(columns={"id": "card_id"}), validate="m:1"
    )
    for money in ["amount", "per_capita_income", "yearly_income", "credit_limit"]:
        table[money] = table[money].str.removeprefix("$").astype(float)
    return table


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", transactions.FILES[:3])
def test_columns_are_named_and_spelt_as_in_the_public_files(folder, public_data, name):
    def spellings(column):
        return set(
            column.drop_duplicates()
            .str.replace(r"\d+", "9", regex=True)
            .str.replace(r"[A-Za-z][A-Za-z ,]*", "a", regex=True)
        )

    ours, public = read_text(folder / name), read_text(public_data / "transactions" / name)
    assert list(ours) == list(public)
    for column in ours.columns.drop("merchant_city", errors="ignore"):
        assert spellings(ours[column]) <= spellings(public[column]), column


def test_transactions_have_the_published_profile(folder):
    table = joined(folder)
    assert len(table) == 50_000  # so no key is an orphan, and each card is used by its owner
    assert table.date.is_monotonic_increasing
    assert (table.date.iloc[0][:10], table.date.iloc[-1][:10]) == ("2010-01-01", "2019-10-31")
    assert table.id.diff().min() == 1 < table.id.diff().max()
    assert table.amount.describe()[["mean", "std", "25%", "50%", "75%"]].tolist() == pytest.approx(
        [42.98, 81.66, 8.93, 28.99, 63.71], rel=0.1
    )
    assert (table.amount < 0).mean() == pytest.approx(0.0496, abs=0.005)
    assert table.use_chip.value_counts(normalize=True).tolist() == pytest.approx(
        [0.52, 0.36, 0.12], abs=0.02
    )
    assert table.date[table.use_chip == "Chip Transaction"].min().startswith("2015-01")
    assert table[["merchant_state", "zip", "errors"]].isna().mean().tolist() == pytest.approx(
        [0.1175, 0.1242, 0.9841], abs=0.005
    )
    assert np.flatnonzero(table.errors.str.contains(",")).min() >= 20_000


def test_the_signal_is_that_of_the_public_data(folder):
    table = joined(folder).query("amount >= 0")
    X, y = scale(table[STUDY_FEATURES]), np.log1p(table.amount)
    study = LinearRegression().fit(X, y)
    assert study.score(X, y) == pytest.approx(0.02, abs=0.005)
    assert study.coef_.argmax() == 0
    explained = [
        y.groupby(table[key]).transform("mean").var() / y.var() for key in ["mcc", "client_id"]
    ]
    assert explained == pytest.approx([0.31, 0.20], abs=0.03)


def test_personal_details_are_evidently_fake(folder):
    assert read_text(folder / "cards_data.csv").card_number.str.startswith("9" * 12).all()
    assert read_text(folder / "users_data.csv").address.str.endswith("Example Street").all()


def test_chunks_join_up(tmp_path, monkeypatch):
    monkeypatch.setattr(transactions, "CHUNK_ROWS", 1_000)
    progress = []
    generated.write(
        "transactions", tmp_path, 2_500, on_progress=lambda *step: progress.append(step)
    )
    assert progress == [(1_000, 2_500), (2_000, 2_500), (2_500, 2_500)]
    table = joined(tmp_path)
    assert len(table) == table.id.nunique() == 2_500
    assert table.date.is_monotonic_increasing

    line = (tmp_path / "train_fraud_labels.json").read_text()
    labels = json.loads(line)["target"]
    assert line == json.dumps({"target": labels})
    ids = [int(key) for key in labels]
    assert ids != sorted(ids)
    assert set(ids) < set(table.id)
    assert len(ids) / 2_500 == pytest.approx(0.67, abs=0.03)


@pytest.mark.parametrize("kind", ["transactions", "synthetic"])
@pytest.mark.parametrize("rows", [1, 300])
def test_the_seed_decides_the_files(tmp_path, kind, rows):
    for name, seed in {"first": 1, "again": 1, "other": 2}.items():
        generated.write(kind, tmp_path / name, rows, seed)
    assert (
        contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")
    )


def test_synthetic_is_a_bounded_smooth_function(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 300)
    table = pd.read_csv(generated.write("synthetic", tmp_path))
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    assert X.shape == (1_000, 5)
    assert X.abs().max(axis=None) <= 1
    assert y.between(-0.05, 1.05).all()
    assert 0.5 < LinearRegression().fit(X, y).score(X, y) < 0.99


def test_diabetes_is_scikit_learns(tmp_path):
    table = pd.read_csv(generated.write("diabetes", tmp_path))
    np.testing.assert_allclose(table, np.column_stack(load_diabetes(return_X_y=True, scaled=False)))


def test_existing_files_are_never_overwritten(tmp_path):
    (tmp_path / "cards_data.csv").write_text("real")
    with pytest.raises(UserError, match=r"cards_data\.csv already exists"):
        generated.write("transactions", tmp_path)
    assert contents(tmp_path) == {"cards_data.csv": b"real"}


@pytest.mark.parametrize(
    ("fault", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), UserError)],
)
def test_a_failure_leaves_no_files(tmp_path, fault, seen):
    def fail(done, total):
        raise fault

    with pytest.raises(seen):
        generated.write("transactions", tmp_path, 10, on_progress=fail)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "transaction"}, "Did you mean 'transactions'"),
        ({"kind": "transactions", "rows": 13_305_916}, "1 to 13,305,915 rows"),
        ({"kind": "synthetic", "rows": 0}, "not 0"),
        ({"kind": "diabetes", "rows": 443}, "1 to 442 rows"),
        ({"kind": "synthetic", "seed": -1}, "seed"),
    ],
)
def test_bad_requests_are_refused(tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        generated.write(folder=tmp_path, **arguments)


def test_importing_is_light():
    code = "import sys, gradlab.data.generated; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
