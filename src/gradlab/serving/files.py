"""Predicts every row of a file, and reports on what it met there."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gradlab.data.rows import Rows
from gradlab.data.scoring import append_predictions
from gradlab.errors import UserError
from gradlab.metrics import Errors, metrics_named, terms_of
from gradlab.serving.model import Model

_SHOWN = metrics_named(["rmse", "mae", "r2", "accuracy"])


def predict_file(
    model: Model,
    rows: Path,
    output: Path,
    interval: float | None = None,
    contributions: bool = False,
    keep: list[str] | None = None,
    column: str | None = None,
) -> str:
    """Returns a few lines on the result. Who names the column wants that one answer alone."""
    blanks: Counter[str] = Counter()
    unseen: Counter[str] = Counter()
    scales: set[str] = set()
    tally = _Tally(model.accuracy_tolerance)
    expected = model.calibration.smearing is not None and column is None

    def predict(batch: Rows) -> dict[str, np.ndarray]:
        made = model.columns(batch, interval, contributions, expected)
        blanks.update(batch.features.isna().sum().to_dict())
        unseen.update(model.members[0].encoder.count_unseen(batch.features))
        tally.add(batch, made)
        if contributions and not scales:
            scales.add(model.contributions(batch.at(0)).scale.format("the prediction"))
        predicted = made.pop("prediction")
        if column in made:
            raise UserError(f"column={column} is the name of another output. Choose another.")
        return {column or "prediction": predicted} | made

    n_rows = append_predictions(model.recipe, rows, output, predict, keep)
    lines = [f"Wrote {n_rows:,} rows to {output}"]
    lines += [f"The contributions add up to {scale}." for scale in scales]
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
    weight: float = 0.0
    sums: dict[str, float] = field(default_factory=dict)

    def add(self, batch: Rows, made: Mapping[str, np.ndarray]) -> None:
        if batch.target is None or not (known := ~np.isnan(batch.target)).any():
            return
        actual = batch.target[known]
        weights = np.ones(len(actual)) if batch.weight is None else batch.weight[known]
        self.centre = self.centre if self.n_rows else actual.mean()
        self.n_rows += len(actual)
        self.weight += weights.sum()
        errors = Errors(actual, made["prediction"][known], self.tolerance, self.centre)
        terms = {name: errors.term(name) for name in terms_of(_SHOWN.values())}
        terms |= {name: made[name][known] for name in ("prediction", "expected") if name in made}
        terms["actual"] = actual
        if "lower" in made:
            terms["covered"] = (made["lower"][known] <= actual) & (actual <= made["upper"][known])
        for name, values in terms.items():
            self.sums[name] = self.sums.get(name, 0) + (values * weights).sum()

    def lines(self) -> list[str]:
        if not self.weight:
            return []
        means = {name: total / self.weight for name, total in self.sums.items()}
        scores = (f"{k} {m.of(means):{'.4f' if m.is_share else '.6g'}}" for k, m in _SHOWN.items())
        lines = [f"On the {self.n_rows:,} rows with a target: {', '.join(scores)}"]
        if means["actual"]:
            totalled = (name for name in ("prediction", "expected") if name in means)
            ratios = (f"{name} {means[name] / means['actual']:.3f}" for name in totalled)
            lines.append(f"Total over the actual total: {', '.join(ratios)}")
        if "covered" in means:
            lines.append(f"Within their interval: {means['covered']:.1%}")
        return lines
