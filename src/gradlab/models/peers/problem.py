"""The target and loss as a boosting library gets them, and the way back to gradlab's units."""

import numpy as np

from gradlab.models.contract import TrainingData
from gradlab.models.curves import LossCurves
from gradlab.models.losses import Loss, Weights


class Problem:
    """To fit (y − shift) / unit. For any loss but the squared, the best raw constant is then 0."""

    def __init__(self, data: TrainingData, loss: Loss) -> None:
        loss = loss.for_target(data.y, data.sample_weight)
        if data.y_val is not None:
            loss.check_target(data.y_val)
        constant = loss.to_prediction(loss.best_constant(data.y, data.sample_weight))
        self.constant = float(np.clip(constant, data.y.min(), data.y.max()))  # exact if y is one
        losses = [
            loss.mean(y, loss.to_raw(self.constant), weights) for y, weights in _targets(data)
        ]
        self.curves = LossCurves(*np.maximum(losses, 0))  # a deviance can round to below 0
        self.is_solved = data.y.min() == data.y.max()

        self.shift, self.unit = _workable_units(data.y, loss, self.constant)
        self.data = data._replace(
            y=(data.y - self.shift) / self.unit,
            y_val=None if data.y_val is None else (data.y_val - self.shift) / self.unit,
            sample_weight=_heavy_enough(data.sample_weight),
        )
        self.loss = loss.for_target(self.data.y, self.data.sample_weight)
        start = self.loss.to_raw((self.constant - self.shift) / self.unit)
        start_loss = self.loss.mean(self.data.y, start, self.data.sample_weight)
        self._loss_unit = self.curves.start / (start_loss or 1)
        self._left_out = [_left_out(self.loss, y, weights) for y, weights in _targets(self.data)]

    def record(self, losses: list[float]) -> None:
        """Add a library's training loss, and any validation loss, to the curves."""
        pairs = zip(losses, self._left_out, strict=True)
        self.curves.extend(*((loss + left_out) * self._loss_unit for loss, left_out in pairs))


def _targets(data: TrainingData) -> list[tuple[np.ndarray, Weights]]:
    if data.y_val is None:
        return [(data.y, data.sample_weight)]
    return [(data.y, data.sample_weight), (data.y_val, data.sample_weight_val)]


def _workable_units(y: np.ndarray, loss: Loss, constant: float) -> tuple[float, float]:
    """Libraries round the target to float32, ignore tiny gains, and start some losses from 0."""
    if loss.link == "log":
        return 0.0, constant
    spread = float(y.std())
    # An ordinary target stays as it is, so that options keep their meaning.
    shift = constant if loss.name != "squared" or abs(constant) > 1000 * spread else 0.0
    return shift, spread if 0 < spread < 1e-2 or spread > 1e9 else 1.0


def _heavy_enough(weights: Weights) -> Weights:
    """Libraries set a least weight for a leaf, so weights that sum to 1 would allow no split."""
    return None if weights is None else weights / min(weights.mean(), 1)


def _left_out(loss: Loss, y: np.ndarray, weights: Weights) -> float:
    """The terms of a deviance that depend on the target alone, which libraries leave out."""
    if loss.link != "log":
        return 0.0
    if loss.name == "tweedie":
        theirs_at_zero = 1 / (2 - loss.parameter) - y / (1 - loss.parameter)
    else:
        theirs_at_zero = y if loss.name == "gamma" else np.ones(len(y))
    return loss.mean(y, 0.0, weights) - float(np.average(theirs_at_zero, weights=weights))
