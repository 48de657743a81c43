import shlex

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from gradlab.data import generated
from gradlab.data.checks.leaks import find_leaks

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def noise(rng, rows=500, columns=6):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")


def accused(features, target):
    """The columns that each sentence's fix drops, once a shell and Hydra have read it."""
    fixes = [line.rpartition(", add ")[2][:-1] for line in find_leaks(features, pd.Series(target))]
    parser = OverridesParser.create()
    return [parser.parse_override(shlex.split(fix)[0]).value() for fix in fixes]


def accused_in(table, target):
    features = table.drop(columns=target)
    text = features.select_dtypes(exclude="number").columns
    return accused(features.astype(dict.fromkeys(text, "category")), table[target])


def test_bike_rentals_are_the_sum_of_two_columns(public_data):
    table = pd.read_csv(public_data / "tables/hour.csv")
    assert accused_in(table, "cnt") == [["casual", "registered"]]
    assert accused_in(table.drop(columns="casual"), "cnt") == []


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("tables/housing.csv", {}),
        ("tables/winequality-red.csv", {"sep": ";"}),
        ("tables/student-por.csv", {"sep": ";"}),
        ("tables/abalone.data", {"header": None}),
        ("boosting-demo/synthetic_train_200.txt", {"header": None, "comment": "#"}),
    ],
)
def test_other_public_tables_are_clean(public_data, file, options):
    table = pd.read_csv(public_data / file, **options)
    assert accused_in(table, table.select_dtypes("number").columns[-1]) == []


@pytest.mark.parametrize("kind", ["synthetic", "diabetes"])
def test_generated_tables_are_clean(kind, tmp_path):
    table = pd.read_csv(generated.write(kind, tmp_path))
    assert accused_in(table, table.columns[-1]) == []


@pytest.mark.parametrize(
    "disguise",
    [lambda y: y, np.log, lambda y: 1 / y, lambda y: np.log(y).round(2), lambda y: 1e9 - y],
)
def test_a_monotone_copy_is_found_despite_blanks(rng, disguise):
    y = rng.lognormal(3, 1, 500)
    copy = np.where(rng.random(500) < 0.3, np.nan, disguise(y))
    assert accused(noise(rng).assign(copy=copy), y) == [["copy"]]


@pytest.mark.parametrize(("rows", "columns"), [(30, 4), (500, 6), (30_000, 40), (80, 600)])
def test_only_the_terms_of_a_mix_are_named(rng, rows, columns):
    X = noise(rng, rows, columns)
    assert accused(X, 1e9 + 2 * X.x1 - 3 * X.x3) == [["x1", "x3"]]


def test_a_mix_is_found_despite_rounding_blanks_and_strays(rng):
    X = 100 * noise(rng)
    y = (1.19 * X.x0 + X.x2 + X.x4).round(2)
    y[::50] += 300
    assert accused(X.mask(rng.random(X.shape) < 0.2), y) == [["x0", "x2", "x4"]]


def test_terms_that_say_nothing_alone_are_found(rng):
    start, duration = rng.uniform(1.6e9, 1.7e9, 500), rng.exponential(3_600, 500)
    X = noise(rng, columns=40).assign(start=start, end=start + duration)
    assert accused(X, duration) == [["start", "end"]]


def test_each_leak_has_its_own_sentence(rng):
    X = noise(rng)
    y = (X.x0 + X.x1).round(4)
    X = X.assign(rest=y - X.x5, cube=y**3, constant=1.0, blank=np.nan)
    assert sorted(accused(X, y)) == [["cube"], ["x0", "x1"], ["x5", "rest"]]


def test_a_category_that_spells_the_target_is_found(rng):
    y = rng.integers(1, 6, 500)
    assert accused(noise(rng).assign(stars=pd.Categorical(["*" * n for n in y])), y) == [["stars"]]


def test_a_mostly_zero_target_is_judged_on_its_other_rows(rng):
    X = noise(rng, 10_000)
    y = np.where(rng.random(10_000) < 0.02, rng.lognormal(size=10_000), 0)
    X["kind"] = pd.Categorical(rng.integers(3, size=10_000))
    assert accused(X, y) == []
    assert accused(X.assign(paid=2 * y), y) == [["paid"]]


@pytest.mark.parametrize("name", ["Price ($), net", "größe", "2024", "null", 'it\'s "so"'])
def test_the_fix_can_be_pasted_whatever_the_name(rng, name):
    X = noise(rng).rename(columns={"x0": name})
    assert accused(X, X[name]) == [[name]]


@pytest.mark.parametrize("rows", [25, 70, 200, 5_000])
@pytest.mark.parametrize("shape", [np.tanh, np.exp, lambda x: 2 * x])
def test_a_smooth_function_with_little_noise_is_no_leak(rng, rows, shape):
    X = pd.DataFrame({"x": rng.uniform(-1, 1, rows)})
    assert accused(X, shape(X.x) + rng.normal(0, 0.01, rows)) == []


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize("rows", [20, 40, 150])
def test_wide_tables_and_unique_categories_are_no_leak(rng, rows, repeats):
    table = noise(rng, rows, 1_000).assign(name=[f"row {max(i, 2)}" for i in range(rows)])
    assert accused_in(pd.concat([table] * repeats), "x0") == []


def test_one_huge_row_is_no_leak(rng):
    table = noise(rng)
    table.loc[0] = 1e9
    assert accused_in(table, "x0") == []


def test_degenerate_tables_are_no_leak(rng):
    X = noise(rng)
    assert accused(X, np.ones(500)) == []
    assert accused(X[:2], X.x0[:2]) == []
    assert accused(X[:0], X.x0[:0]) == []
    assert accused(X[[]], X.x0) == []
