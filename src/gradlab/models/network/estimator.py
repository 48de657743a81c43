"""The network as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from gradlab.models.constraints import COUNT, LOSS, NOT_NEGATIVE, POSITIVE, STOPPING
from gradlab.models.contract import DivergenceError, OnProgress, TrainingData
from gradlab.models.curves import Stopping
from gradlab.models.losses import Link, make_loss
from gradlab.models.network.budget import affordable_epochs, epoch_rows, usual_batch_size
from gradlab.models.network.contributions import mean_embeddings, split_by_column
from gradlab.models.network.ensemble import Ensemble
from gradlab.models.network.examples import CodedData, code_data
from gradlab.models.network.layout import MAX_DEPTH, MAX_WIDTH
from gradlab.models.network.member import TrainingRules
from gradlab.models.network.storage import Network, network_from_arrays, network_to_arrays
from gradlab.models.network.training import train
from gradlab.models.table import TableEstimator

_ROWS_TO_EXPLAIN = 256


class NetworkRegressor(TableEstimator):
    """The mean of several small multilayer networks, on numbers, blanks and categories.

    Each column is embedded as a few learned numbers, which feed fully connected layers. Each
    member is trained by AdamW on mini-batches, and predicts with a running average of its weights.

    Parameters
    ----------
    learning_rate : about how far one step can move a weight.
    l2_penalty : each step divides the weights by 1 + learning_rate · l2_penalty.
    n_iterations : the most epochs. None chooses by the table's size, so that time stays bounded.
    batch_size : the most rows in a step. None chooses by the table's size.
    width : the units in each hidden layer.
    depth : the number of hidden layers.
    n_members : the number of networks, each with its own random start and order of rows.
    patience : given validation rows, stop after this many epochs without improvement and keep
        the best one. None turns that off.
    tol : the fall in validation loss that counts as improvement, as a share of the best
        constant's training loss.
    loss : squared, absolute, huber, quantile, poisson, gamma or tweedie.
    quantile : the one that the quantile loss predicts.
    power : of the Tweedie loss, between 1 and 2.
    random_state : seeds the starting weights and the order of rows.

    Attributes
    ----------
    history_ : the losses of each epoch, and how the fit ended.
    feature_importances_ : each feature's share of the contributions' sizes on training rows.
    """

    free_params: ClassVar[frozenset[str]] = frozenset({"n_iterations", "patience", "tol"})
    step_name = "epoch"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "learning_rate": [POSITIVE],
        "l2_penalty": [NOT_NEGATIVE],
        "n_iterations": [COUNT, None],
        "batch_size": [COUNT, None],
        "width": [Interval(Integral, 1, MAX_WIDTH, closed="both")],
        "depth": [Interval(Integral, 1, MAX_DEPTH, closed="both")],
        "n_members": [Interval(Integral, 1, 256, closed="both")],
        **STOPPING,
        **LOSS,
        "random_state": ["random_state"],
    }

    network_: Network

    def __init__(
        self,
        *,
        learning_rate: float = 0.007,
        l2_penalty: float = 0.03,
        n_iterations: int | None = None,
        batch_size: int | None = None,
        width: int = 64,
        depth: int = 3,
        n_members: int = 4,
        patience: int | None = 30,
        tol: float = 1e-5,
        loss: str = "squared",
        quantile: float = 0.5,
        power: float = 1.5,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.l2_penalty = l2_penalty
        self.n_iterations = n_iterations
        self.batch_size = batch_size
        self.width = width
        self.depth = depth
        self.n_members = n_members
        self.patience = patience
        self.tol = tol
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.random_state = random_state

    def fixed_steps(self, steps: float, more_rows: float) -> dict[str, Any]:
        """More rows make each epoch longer, and the best number of them stays about the same."""
        return {"n_iterations": max(1, round(steps)), "patience": None}

    @property
    def link(self) -> Link:
        return self.network_.link if hasattr(self, "network_") else make_loss(self.loss).link

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.network_.importances

    def contributions(self, X: Any) -> tuple[float, np.ndarray]:
        """By DeepLIFT's rescale rule, against the training rows' mean embeddings."""
        X, network = self._input(X), self.network_
        return split_by_column(network.ensemble, network.references, network.coding.positions(X))

    def cost(self, X: Any) -> float:
        ensemble, n_epochs = self.network_.ensemble, len(self.history_.curves["train_loss"]) - 1
        # One product forward and two back, at 16 multiplications an instruction.
        per_row = 3 / 16 * len(ensemble.members) * ensemble.layout.work_per_row()
        return X.shape[0] * X.shape[1] + n_epochs * epoch_rows(X.shape[0]) * per_row

    def _prepare(self, data: TrainingData) -> CodedData:
        return code_data(data)

    @classmethod
    def _fit(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: CodedData,
        on_progress: OnProgress,
    ) -> list[Self | DivergenceError]:
        """Take every estimator's networks from one run."""
        recipe = estimators[0]._recipe(data, prepared)
        stoppings = [estimator._stopping(prepared) for estimator in estimators]
        results: list[Self | DivergenceError] = []
        outcomes = train(prepared, recipe, stoppings, on_progress)
        for estimator, outcome in zip(estimators, outcomes, strict=True):
            if isinstance(outcome, DivergenceError):
                results.append(outcome)
            else:
                ensemble, estimator.history_ = outcome
                estimator.network_ = _explained(ensemble, recipe.loss.link, prepared)
                results.append(estimator)
        return results

    def _recipe(self, data: TrainingData, prepared: CodedData) -> TrainingRules:
        loss = make_loss(self.loss, self.quantile, self.power)
        for y in (data.y, data.y_val):
            if y is not None:
                loss.check_target(y)
        return TrainingRules(
            loss=loss.for_target(prepared.training.y, prepared.training.weights),
            n_members=int(self.n_members),
            width=int(self.width),
            depth=int(self.depth),
            batch_size=int(self.batch_size or usual_batch_size(len(prepared.training.y))),
            learning_rate=float(self.learning_rate),
            l2_penalty=float(self.l2_penalty),
            seed=check_random_state(self.random_state).randint(2**31),
        )

    def _stopping(self, prepared: CodedData) -> Stopping:
        n_epochs = self.n_iterations or affordable_epochs(len(prepared.training.y), prepared.coding)
        return Stopping(int(n_epochs), self.patience, self.tol)

    def _predict(self, X: Any) -> np.ndarray:
        network = self.network_
        raw = network.ensemble.raw(network.coding.positions(X))
        return np.exp(raw) if network.link == "log" else raw

    def _to_arrays(self) -> dict[str, np.ndarray]:
        return network_to_arrays(self.network_)

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.network_ = network_from_arrays(arrays)
        self.n_features_in_ = self.network_.coding.n_columns


def _explained(ensemble: Ensemble, link: Link, data: CodedData) -> Network:
    """With the references and importances of a sample of the training rows."""
    every = -(-len(data.training.y) // _ROWS_TO_EXPLAIN)
    positions, weights = data.training.positions[::every], data.training.weights[::every]
    references = mean_embeddings(ensemble, positions, weights)
    _, parts = split_by_column(ensemble, references, positions)
    sizes = np.average(np.abs(parts), axis=0, weights=weights)
    return Network(data.coding, ensemble, link, references, sizes / (sizes.sum() or 1))
