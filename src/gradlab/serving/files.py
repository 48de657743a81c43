"""Predicts every row of a file, and reports on what it met there."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gradlab.data.rows import Rows
from gradlab.data.scoring import append_predictions
from gradlab.metrics import METRICS, Errors, terms_of
from gradlab.serving.model import Model

_SHOWN = {name: METRICS[name] for name in ("rmse", "mae", "r2", "accuracy")}


def predict_file(model: Model, rows: Path, output: Path) -> str:
    """Returns a few lines on the result."""
    blanks: Counter[str] = Counter()
    unseen: Counter[str] = Counter()
    tally = _Tally(model.accuracy_tolerance)

    def predict(batch: Rows) -> dict[str, np.ndarray]:
        features, actual = batch.features, batch.target
        predicted = model.predict_features(features)
        blanks.update(features.isna().sum().to_dict())
        unseen.update(model.encoder.count_unseen(features))
        if actual is not None and (known := ~np.isnan(actual)).any():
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
    centre: float = 0.0
    n_rows: int = 0
    sums: dict[str, float] = field(default_factory=dict)

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        self.centre = self.centre if self.n_rows else actual.mean()
        self.n_rows += len(actual)
        errors = Errors(actual, predicted, self.tolerance, self.centre)
        for term, mean in errors.means(terms_of(_SHOWN.values())).items():
            self.sums[term] = self.sums.get(term, 0) + mean * len(actual)

    def lines(self) -> list[str]:
        if not self.n_rows:
            return []
        means = {term: total / self.n_rows for term, total in self.sums.items()}
        scores = (f"{k} {m.of(means):{'.4f' if m.is_share else '.6g'}}" for k, m in _SHOWN.items())
        return [f"On the {self.n_rows:,} rows with a target: {', '.join(scores)}"]
