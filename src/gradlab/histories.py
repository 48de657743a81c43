"""A fit's history as it is logged: thinned step metrics, and the whole of it as a file."""

import io

import numpy as np

from gradlab.models.contract import History
from gradlab.record import Record

MOST_POINTS = 120  # a chart shows little more, and each costs a row in the store


def record_history(history: History) -> Record:
    record = Record(metrics=dict(history.diagnostics))
    if history.curves:
        n_steps = len(history.curves["train_loss"]) - 1
        steps = thinned_steps(n_steps, history.best_step)
        record.metrics |= {"steps": n_steps, "best_step": history.best_step}
        record.histories = {name: (steps, curve[steps]) for name, curve in history.curves.items()}
        record.files["history.npz"] = npz(history.curves | history.traces)
    return record


def thinned_steps(last: int, best: int) -> np.ndarray:
    """The first, best and last steps, and others that lie closer early on, where losses bend."""
    if last < MOST_POINTS:
        return np.arange(last + 1)
    spread = np.linspace(0, 1, MOST_POINTS - 1) ** 2 * last
    return np.unique(np.append(spread.round().astype(int), best))


def npz(arrays: dict[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
