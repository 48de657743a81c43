import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from gradlab.models.mean import MeanRegressor


def test_predicts_the_mean_for_any_frame_also_once_restored():
    X = pd.DataFrame({"kind": pd.Categorical(["a", None, "b"]), "size": [1, np.nan, 2]})
    arrays = MeanRegressor().fit(X, [1, 2, 6]).to_arrays()
    assert MeanRegressor().restore(arrays).predict(X[:2]).tolist() == [3, 3]


@pytest.mark.parametrize("arrays", [{}, {"intercept": np.array(np.nan)}, {"intercept": np.ones(2)}])
def test_unsound_arrays_are_refused(arrays):
    with pytest.raises(ValueError, match="intercept"):
        MeanRegressor().restore(arrays)


def test_scikit_learn_conventions():
    check_estimator(MeanRegressor(), on_skip=None)
