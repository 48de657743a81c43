"""The tree models as scikit-learn estimators."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from gradlab.models.constraints import COUNT, LOSS, POSITIVE, STOPPING
from gradlab.models.contract import TrainingData
from gradlab.models.curves import Stopping, fixed_trees
from gradlab.models.losses import Loss, make_loss
from gradlab.models.monotone import check_monotone, monotone_signs
from gradlab.models.trees.base import BaseTrees
from gradlab.models.trees.binning import Binner
from gradlab.models.trees.rules import Growth

# With `n_trees=None`, a large table gets only as many trees as keep trees × cells within a budget.
_USUAL_TREES, _MOST_TREES, _CELL_BUDGET = 600, 10_000, 20_000_000_000


class BoostingRegressor(BaseTrees):
    """Gradient boosting on numbers, blanks and categories.

    The prediction starts at the best constant. Each tree is fitted to the loss's gradients, and
    `learning_rate` times its output is added. With squared loss, a leaf of n rows whose residuals
    sum to S outputs S / (n + l2_penalty).

    Parameters
    ----------
    n_trees : the most trees to grow. None is up to 10,000 where early stopping can end the fit
        (fewer on a large table), and otherwise 600.
    learning_rate : the share of each tree's output that is added.
    max_depth : the most questions on the way to a leaf, up to 32.
    min_samples_split : a node with fewer rows is not split.
    min_samples_leaf : no leaf has fewer rows.
    l2_penalty : shrinks leaves, as if each had this many more rows with no residual.
    subsample : the chance that a row helps to grow a given tree.
    max_features : the share of the columns that each node draws and chooses among.
    max_bins : the most bins for a numeric column, up to 255.
    patience : given validation rows, stop after this many trees without improvement and keep
        the best number of trees. None turns that off.
    tol : the fall in validation loss that counts as improvement, as a share of the best
        constant's training loss.
    loss : "squared", "absolute", "huber", "quantile", "poisson", "gamma" or "tweedie".
    quantile, power : the level of the quantile loss, and the power of Tweedie's.
    monotone : a map from a numeric column's name or index to 1 or -1. The prediction then never
        falls, or never rises, as that column rises.
    random_state : seeds the draws of rows and columns.

    Attributes
    ----------
    n_trees_ : the number of trees kept.
    history_ : the losses after each tree, and how the fit ended.
    feature_importances_ : each feature's share of the gain of all splits.
    """

    free_params: ClassVar[frozenset[str]] = frozenset({"n_trees", "patience", "tol"})
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseTrees._parameter_constraints,
        "n_trees": [COUNT, None],
        "learning_rate": [POSITIVE],
        "l2_penalty": [Interval(Real, 0, 1e30, closed="both")],
        "subsample": [Interval(Real, 0, 1, closed="right")],
        "max_features": [Interval(Real, 0, 1, closed="right")],
        **STOPPING,
        **LOSS,
        "monotone": [Mapping, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_trees: int | None = None,
        *,
        learning_rate: float = 0.025,
        max_depth: int = 8,
        min_samples_split: int = 2,
        min_samples_leaf: int = 5,
        l2_penalty: float = 2.0,
        subsample: float = 0.6,
        max_features: float = 0.5,
        max_bins: int = 255,
        patience: int | None = 100,
        tol: float = 1e-5,
        loss: str = "squared",
        quantile: float = 0.5,
        power: float = 1.5,
        monotone: Mapping[str | int, int] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.l2_penalty = l2_penalty
        self.subsample = subsample
        self.max_features = max_features
        self.max_bins = max_bins
        self.patience = patience
        self.tol = tol
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.monotone = monotone
        self.random_state = random_state

    def _validate_params(self) -> None:
        super()._validate_params()
        check_monotone(self.monotone)

    def _loss(self) -> Loss:
        return make_loss(self.loss, self.quantile, self.power)

    def _growth(self, binner: Binner) -> Growth:
        return Growth(
            max_depth=int(self.max_depth),
            min_samples_split=int(self.min_samples_split),
            min_samples_leaf=int(self.min_samples_leaf),
            l2_penalty=self.l2_penalty,
            learning_rate=float(self.learning_rate),
            subsample=self.subsample,
            max_features=self.max_features,
            seed=check_random_state(self.random_state).randint(2**31),
            monotone=monotone_signs(self, binner.levels),
        )

    def _stopping(self, data: TrainingData) -> Stopping:
        n_trees = self.n_trees or _USUAL_TREES
        if self.n_trees is None and self.stops_early and data.y_val is not None:
            n_trees = np.clip(_CELL_BUDGET // data.X.size, _USUAL_TREES, _MOST_TREES)
        return Stopping(int(n_trees), self.patience, self.tol)

    def fixed_steps(self, steps: float, more_rows: float) -> dict[str, Any]:
        return fixed_trees(steps, more_rows)


class TreeRegressor(BaseTrees):
    """One least-squares tree: the training mean plus the mean residual of a row's leaf.

    The parameters and attributes mean what they do in BoostingRegressor.
    """

    def __init__(
        self,
        max_depth: int = 8,
        *,
        min_samples_split: int = 2,
        min_samples_leaf: int = 10,
        max_bins: int = 255,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_bins = max_bins

    def _growth(self, binner: Binner) -> Growth:
        return Growth(int(self.max_depth), int(self.min_samples_split), int(self.min_samples_leaf))

    def _stopping(self, data: TrainingData) -> Stopping:
        return Stopping(max_steps=1)
