from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gradlab.config.schema import PreprocessingSpec, SplitSpec
from gradlab.data.encoding import Encoder
from gradlab.data.spec import DatasetSpec, Outliers
from gradlab.errors import UserError
from gradlab.stages.clean import clean
from gradlab.stages.ingest import ingest
from gradlab.stages.split import split
from gradlab.stages.transform import transform
from tests.project import houses

RANDOM = SplitSpec(name="random", val=0.2, test=0.1)
STANDARD = PreprocessingSpec(name="standard", impute="mean", scale=True, categories="one_hot")


@pytest.fixture
def table_of(tmp_path):
    def read(frame, keep=()):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        spec = DatasetSpec(name="rows", path=str(tmp_path / "rows.csv"), target="price")
        return clean(ingest(spec, keep), spec)

    return read


def rows_of(table, spec, seed=0):
    return split(table, spec, Outliers(), seed).rows


def test_a_random_split_uses_each_row_once(table_of):
    table = table_of(houses())
    rows = rows_of(table, RANDOM)
    assert {name: len(at) for name, at in rows.items()} == {"train": 280, "val": 80, "test": 40}
    assert sorted(np.concatenate(list(rows.values()))) == list(range(400))
    reseeded = rows_of(table, RANDOM, seed=1)
    assert set(reseeded["val"]) != set(rows["val"])
    assert set(reseeded["test"]) == set(rows["test"])  # so no seed validates on them
    assert list(rows_of(table, SplitSpec(name="random", val=0))) == ["train"]


def test_identical_rows_stay_on_one_side(table_of):
    rows = rows_of(table_of(pd.concat([houses()] * 2)), RANDOM)
    assert sum(len(set(at % 400)) for at in rows.values()) == 400


def test_groups_stay_on_one_side(table_of):
    spec = SplitSpec(name="group", val=0.2, test=0.2, column="estate")
    rows = rows_of(table_of(houses(), spec.columns), spec)
    assert sum(houses().estate[at].nunique() for at in rows.values()) == 40


def test_a_time_split_never_looks_ahead(table_of):
    spec = SplitSpec(name="time", val=0.2, test=0.2, column="sold")
    result = split(table_of(houses(), spec.columns), spec, Outliers(), 0)
    train, val, test = (houses().sold[at] for at in result.rows.values())
    assert train.max() < val.min() <= val.max() < test.min()
    blocks = val.groupby(result.units.unit_of_row)
    assert (blocks.max().to_numpy()[:-1] <= blocks.min().to_numpy()[1:]).all()


def test_folds_cover_all_but_the_test_rows_and_never_stop_on_those_that_score_them(table_of):
    spec = SplitSpec(name="kfold", test=0.1, folds=4, column="estate")
    table = table_of(houses(), spec.columns)
    dealt = split(table, spec, Outliers(), 0)
    scored = [dealt.folds.rows(table, fold)["val"] for fold in range(4)]
    assert sorted(np.concatenate([dealt.rows["test"], *scored])) == list(range(400))
    for fold, val in enumerate(scored):
        parts = [*dealt.folds.stopping_rows(table, fold).values(), val, dealt.rows["test"]]
        assert sum(houses().estate[at].nunique() for at in parts) == 40


@pytest.mark.parametrize("gap", [0, 30])
def test_a_backtest_trains_each_period_on_what_came_before(table_of, gap):
    spec = SplitSpec(name="time", test=0.2, folds=3, column="sold", gap=gap)
    table, sold = table_of(houses(), spec.columns), houses().sold
    dealt, previous_end = split(table, spec, Outliers(), 0), sold.min()
    for fold in range(3):
        rows, stopping = dealt.folds.rows(table, fold), dealt.folds.stopping_rows(table, fold)
        start = sold[rows["val"]].min()
        assert list(rows["train"]) == list(np.flatnonzero(sold < start - pd.Timedelta(days=gap)))
        assert sold[stopping["train"]].max() < sold[stopping["val"]].min()
        assert (len(rows["val"]), start > previous_end) == (pytest.approx(80, abs=3), True)
        assert dealt.folds.labels[fold] == f"from {start.date()}"
        previous_end = sold[rows["val"]].max()
    assert sold[dealt.rows["test"]].min() > previous_end


@pytest.mark.parametrize(
    ("n_rows", "val", "n_folds"), [(400, None, 5), (400, 0.2, 0), (9000, None, 0), (10, None, 0)]
)
def test_auto_cross_validates_only_a_small_table(table_of, n_rows, val, n_folds):
    dealt = split(
        table_of(houses(n_rows)), SplitSpec(name="auto", val=val, test=0.15), Outliers(), 0
    )
    assert (len(dealt.folds.labels) if dealt.folds else 0) == n_folds
    notes = " ".join(dealt.record.notes)
    assert ("cross-validation" in notes, "split=time" in notes) == (bool(n_folds), True)


def test_outliers_leave_training_only(table_of):
    frame = houses()
    frame.loc[::25, "area"] = 5000
    table = table_of(frame)
    whole, filtered = (
        rows_of(table, RANDOM),
        split(table, RANDOM, Outliers(columns=["area"], sigmas=3), 0).rows,
    )
    assert list(filtered["train"]) == [row for row in whole["train"] if row % 25]
    assert list(filtered["val"]) == list(whole["val"])
    assert list(filtered["test"]) == list(whole["test"])


def test_encoding_equals_scikit_learn_on_the_training_rows(table_of):
    frame = houses()[["area", "rooms", "town", "price"]].astype({"rooms": float})
    frame.loc[::9, "town"] = np.nan
    table = table_of(frame)
    rows = split(table, RANDOM, Outliers(), 0)
    features = transform(table, rows.rows, STANDARD, log_target=True)

    reference = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["area", "rooms"]),
        (
            make_pipeline(
                SimpleImputer(strategy="constant", fill_value="(blank)"), OneHotEncoder()
            ),
            ["town"],
        ),
    ).fit(frame.iloc[rows.rows["train"]])
    for name, at in rows.rows.items():
        np.testing.assert_allclose(
            features.X[name], reference.transform(frame.iloc[at]), atol=1e-12
        )
        np.testing.assert_allclose(features.y[name], np.log(1 + frame.price[at]))


def test_nothing_is_learned_from_other_rows(table_of):
    table = table_of(houses())
    outliers = Outliers(columns=["area"], sigmas=1.5)
    rows = split(table, RANDOM, outliers, 0)
    others = table.frame.index[np.concatenate([rows.rows["val"], rows.rows["test"]])]
    frame = table.frame.assign(town=table.frame.town.cat.add_categories("Ulm"))
    frame.loc[others, ["area", "price"]] = 1024
    frame.loc[others, "town"] = "Ulm"
    changed = replace(table, frame=frame)

    before = transform(table, rows.rows, STANDARD, False)
    after = transform(changed, split(changed, RANDOM, outliers, 0).rows, STANDARD, False)
    assert asdict(after.encoder) == asdict(before.encoder)
    np.testing.assert_array_equal(after.X["train"], before.X["train"])


def test_wide_one_hot_is_sparse_and_limited():
    def ids(n_rows):
        return pd.DataFrame({"id": pd.Categorical(np.arange(n_rows).astype(str))})

    encoded = Encoder.fit(ids(50_000), "one_hot", "mean", True).transform(ids(50_001))
    assert sparse.issparse(encoded)
    assert (encoded.shape, encoded.nnz) == ((50_001, 50_000), 50_000)
    with pytest.raises(UserError, match="'id' has 250,001 values"):
        Encoder.fit(ids(250_001), "one_hot", "mean", True)
