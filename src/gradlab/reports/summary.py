"""One trial's result, for a terminal."""

from collections.abc import Mapping

_OUTCOMES = {
    "converged": "converged",
    "stopped_early": "stopped early",
    "capped": "ran to its cap",
}
_SCORES = ("rmse", "mae", "r2", "accuracy", "log_rmse", "log_mae", "log_r2")  # those with room


def trial_text(
    run_id: str, name: str, outcome: str, objective: str, metrics: Mapping[str, float]
) -> str:
    headline = f"{name} (run {run_id[:8]})"
    if metrics.get("steps", 0) > 1:
        steps, best = int(metrics["steps"]), int(metrics["best_step"])
        headline += f" {_OUTCOMES[outcome]} after {steps:,} steps"
        headline += f", keeping step {best:,}" if best != steps else ""

    scores = [score for score in _SCORES if f"train_{score}" in metrics]
    if (measure := objective.removeprefix("val_")) not in scores:
        scores.append(measure)
    widths = {score: max(12, len(score) + 2) for score in ("rows", *scores)}
    lines = ["     " + "".join(score.rjust(width) for score, width in widths.items())]
    for split in ("train", "val", "test"):
        if f"{split}_rows" in metrics:
            cells = (
                _number(metrics.get(f"{split}_{score}")).rjust(widths[score]) for score in scores
            )
            lines.append(f"{split:<5}{int(metrics[f'{split}_rows']):>12,}{''.join(cells)}")
    return "\n".join([headline, "", *lines, ""])


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    size = abs(value)
    style = (
        ",.0f" if 1e4 <= size < 1e8 else "z.4f" if size < 1e4 and not 0 < value < 1e-3 else ".4g"
    )
    return format(value, style)
