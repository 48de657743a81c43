import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

from gradlab import BoostingRegressor, TreeRegressor
from gradlab.models.compiling import read_only, thread_count
from tests.models.trees.examples import mixed, numbers


@pytest.mark.parametrize("estimator", [BoostingRegressor(), TreeRegressor()])
def test_scikit_learn_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("TreeRegressor", TreeRegressor())


@pytest.mark.parametrize("model", [BoostingRegressor(), TreeRegressor()])
def test_the_config_holds_the_constructors_defaults(model):
    name = type(model).__name__.removesuffix("Regressor").lower()
    config = yaml.safe_load((Path(__file__).parents[3] / f"conf/model/{name}.yaml").read_text())
    defaults = model.get_params()
    defaults.pop("random_state", None)
    assert {key: config[key] for key in defaults} == defaults


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        read_only,
        pd.DataFrame,
        np.ndarray.tolist,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int16),
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    ],
)
def test_any_layout_gives_the_same_model(layout):
    X, y = numbers(300)
    X = np.round(20 * X)
    expected = BoostingRegressor(5).fit(X, y).predict(X)
    model = BoostingRegressor(5).fit(layout(X), y)
    np.testing.assert_array_equal(model.predict(layout(X)), expected)


def test_a_refit_starts_clean():
    X, y = numbers(200)
    model = BoostingRegressor(5).fit(*mixed(200), *mixed(50)).fit(X, y)
    np.testing.assert_equal(model.to_arrays(), BoostingRegressor(5).fit(X, y).to_arrays())
    assert list(model.history_.curves) == ["train_loss"]


@pytest.mark.parametrize(
    "setting",
    [{"max_depth": 33}, {"max_bins": 256}, {"learning_rate": -1}, {"subsample": 0}, {"n_trees": 0}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        BoostingRegressor(**setting).fit(*numbers(20))


def test_bad_targets_and_validation_rows_are_named():
    X, y = numbers(20)
    for arguments, message in [
        ((X, y, X), "both X_val and y_val"),
        ((X, y, X, y[1:]), "y_val has 19 values for 20 rows"),
        ((X, y, X[:, 1:], y), "4 features"),
        ((X, y, X, y * np.nan), "y_val contains NaN"),
        ((X, y * 1e200), "too large"),
    ]:
        with pytest.raises(ValueError, match=message):
            BoostingRegressor().fit(*arguments)


def test_grid_search_over_a_pipeline_in_worker_processes():
    pipeline = make_pipeline(StandardScaler(), BoostingRegressor(30, learning_rate=0.2))
    search = GridSearchCV(pipeline, {"boostingregressor__max_depth": [1, 5]}, cv=2, n_jobs=2)
    assert search.fit(*numbers(1000)).best_params_ == {"boostingregressor__max_depth": 5}


def test_python_threads_may_fit_at_once():
    X, y = numbers(20_000)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: BoostingRegressor(10).fit(X, y).predict(X), range(8)))
    assert np.ptp(results, axis=0).max() == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_may_run_parallel_code_and_nothing_heavy_is_imported():
    script = """
import multiprocessing, sys, numba, numpy
from gradlab import BoostingRegressor
X = numpy.random.default_rng(0).random((50_000, 4))
def work():
    BoostingRegressor(3).fit(X, X[:, 0]).predict(X)
def work_in_parallel():
    work()
    numba.njit(parallel=True)(lambda values: values.sum())(X)
work()
child = multiprocessing.get_context("fork").Process(target=work_in_parallel, daemon=True)
child.start()
child.join(60)
assert child.exitcode == 0
assert not {"mlflow", "hydra", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_many_threads_compile_a_kernel_once_and_under_one_name(tmp_path):
    (tmp_path / "use.py").write_text("""
import os, numba, numpy
from gradlab.models import compiling
from gradlab.models.trees.binning import Binner, InputTable
compiling.usable_cores = lambda: 128
X = numpy.zeros((50_000 * compiling.thread_count(), 1))
assert compiling.thread_count() == int(os.environ["NUMBA_NUM_THREADS"])
assert (Binner(numpy.full((1, 255), numpy.inf), {}, ()).bin_table(InputTable(X, {})) == 1).all()
""")
    written = []
    for n_threads in ("128", "32", "2", "1"):  # the first is cold
        settings = {"NUMBA_NUM_THREADS": n_threads, "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "use.py"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | settings, check=True)
        written.append({file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")})
    assert len(written[0]) == 1
    assert written == written[:1] * 4


def test_threads_beyond_the_cores_are_not_started(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 10_000)
    assert thread_count() <= os.cpu_count()


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Files where the cache's folders would go stop even a user who may write anywhere.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "use.py").write_text(
        "from gradlab.models.compiling import kernel\n"
        "@kernel()\ndef twice(x): return 2 * x\nassert twice(4) == 8"
    )
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    subprocess.run([sys.executable, "use.py"], cwd=tmp_path, env=os.environ | homes, check=True)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_a_fit_needs_under_half_the_inputs_memory(wrap):
    X, y = numbers(1_000_000, 10)
    table = wrap(X)
    TreeRegressor().fit(X[:100], y[:100])  # loading the kernels is no part of it
    tracemalloc.start()
    BoostingRegressor(2).fit(table, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 2
