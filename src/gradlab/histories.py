"""A fit's history as it is logged: thinned step metrics, and the whole of it as a file."""

import io
from collections.abc import Mapping

import numpy as np

from gradlab.models.contract import History
from gradlab.record import Record

MOST_POINTS = 120  # a chart shows little more, and each costs a row in the store
MOST_POINTS_OF_A_FOLD = 20


def record_history(history: History, folds: Mapping[int, History] | None = None) -> Record:
    """With folds, `history` has their mean curves."""
    record = Record(metrics=dict(history.diagnostics))
    if history.curves:
        n_steps = len(history.curves["train_loss"]) - 1
        steps = thinned_steps(n_steps, history.best_step)
        record.metrics |= {"steps": n_steps, "best_step": history.best_step}
        record.histories = {name: (steps, curve[steps]) for name, curve in history.curves.items()}
        whole = history.curves | history.traces
        for number, fold in (folds or {}).items():
            whole |= {f"folds/{number}/{name}": curve for name, curve in fold.curves.items()}
            curve = fold.curves["val_loss"]
            steps = thinned_steps(len(curve) - 1, fold.best_step, MOST_POINTS_OF_A_FOLD)
            record.histories[f"folds/{number}/val_loss"] = steps, curve[steps]
        record.files["history.npz"] = npz(whole)
    return record


def thinned_steps(last: int, best: int, most: int = MOST_POINTS) -> np.ndarray:
    """The first, best and last steps, and others that lie closer early on, where losses bend."""
    if last < most:
        return np.arange(last + 1)
    spread = np.linspace(0, 1, most - 1) ** 2 * last
    return np.unique(np.append(spread.round().astype(int), best))


def npz(arrays: dict[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
