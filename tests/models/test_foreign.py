import os

import numpy as np
import pytest
import skops.io
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from gradlab.models.foreign import dump_estimator, load_estimator


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(3),
        GradientBoostingRegressor(n_estimators=3),
        SVR(),
        KNeighborsRegressor(),
        MLPRegressor(hidden_layer_sizes=3, tol=1),
        GaussianProcessRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_regressor_predicts_the_same(model):
    X = np.random.default_rng(0).normal(size=(40, 3))
    model.fit(X, X[:, 0])
    np.testing.assert_array_equal(
        load_estimator(dump_estimator(model)).predict(X), model.predict(X)
    )


def test_other_code_is_neither_stored_nor_loaded():
    model = TransformedTargetRegressor(func=os.getcwd)
    with pytest.raises(ValueError, match="getcwd"):
        dump_estimator(model)
    with pytest.raises(ValueError, match="getcwd"):
        load_estimator(skops.io.dumps(model))


def test_a_truncated_file_is_called_damaged():
    with pytest.raises(ValueError, match="damaged"):
        load_estimator(dump_estimator(DummyRegressor())[:-30])
