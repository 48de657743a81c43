"""Predicts every row of a file, and reports on what it met there."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gradlab.data.rows import Rows
from gradlab.data.scoring import append_predictions
from gradlab.serving.model import Model


def predict_file(model: Model, rows: Path, output: Path, tolerance: float) -> str:
    """Returns a few lines on the result."""
    blanks: Counter[str] = Counter()
    unseen: Counter[str] = Counter()
    tally = _Tally(tolerance)

    def predict(batch: Rows) -> dict[str, np.ndarray]:
        features, actual = batch.features, batch.target
        predicted = model.predict_features(features)
        blanks.update(features.isna().sum().to_dict())
        unseen.update(model.encoder.count_unseen(features))
        if actual is not None:
            known = ~np.isnan(actual)
            tally.add(actual[known], predicted[known])
        return {"prediction": predicted}

    n_rows = append_predictions(model.recipe, rows, output, predict)
    lines = [f"Wrote {n_rows:,} rows to {output}"]
    for label, counts in ("Blanks", +blanks), ("Values not seen in training", +unseen):
        if counts:
            lines.append(f"{label}: " + ", ".join(f"{n:,} in {name}" for name, n in counts.items()))
    return "\n".join(lines + tally.lines())


@dataclass
class _Tally:
    """Scores that build up batch by batch, in constant memory."""

    tolerance: float
    centre: float | None = None  # near the target's mean, or its variance would cancel badly
    sums: np.ndarray = field(default_factory=lambda: np.zeros(6))

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        if len(actual):
            self.centre = actual.mean() if self.centre is None else self.centre
            miss, centred = np.abs(predicted - actual), actual - self.centre
            hits = np.count_nonzero(miss < self.tolerance * np.abs(actual))
            squares = np.square(miss).sum(), np.square(centred).sum()
            self.sums += len(actual), hits, miss.sum(), centred.sum(), *squares

    def lines(self) -> list[str]:
        if not (n_rows := int(self.sums[0])):
            return []
        accuracy, mae, mean, mse, mean_square = self.sums[1:] / n_rows
        variance = mean_square - mean**2
        r2 = f", r2 {1 - mse / variance:.4f}" if variance > 0 else ""
        scores = f"rmse {mse**0.5:.6g}, mae {mae:.6g}{r2}, accuracy {accuracy:.4f}"
        return [f"On the {n_rows:,} rows with a target: {scores}"]
