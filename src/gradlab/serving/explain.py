"""How one prediction arose, as text."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gradlab.data.rows import Rows
from gradlab.data.scoring import read_row
from gradlab.errors import UserError
from gradlab.serving.member import Member
from gradlab.serving.model import Model

MOST_COLUMNS = 10
FIRST_TREES = 5
_VALUE_WIDTH = 44


def explain_row(
    model: Model, file: Path, number: int, interval: float | None, whole_trace: bool
) -> str:
    row = read_row(model.recipe, file, number)
    output = {name: _number(value) for name, (value,) in model.columns(row, interval).items()}
    headline = f"Row {number}: prediction {output['prediction']}"
    if interval is not None:
        headline += f", {interval * 100:g}% interval {output['lower']} to {output['upper']}"
    blocks = [headline, _by_column(model, row)]
    traced = [member for member in model.members if hasattr(member.estimator, "trace")]
    if whole_trace and not traced:
        raise UserError("trace=true needs a model with gradlab's own trees.")
    if whole_trace or len(model.members) == 1:
        blocks += [_by_tree(member, row, whole_trace) for member in traced]
    return "\n" + "\n\n".join([*blocks, f"Prediction: {output['prediction']}"])


def _by_column(model: Model, row: Rows) -> str:
    parts = model.contributions(row)
    sizes = {name: value for name, (value,) in parts.by_column.items()}
    names = sorted(sizes, key=lambda name: -abs(sizes[name]))
    lines = [("start", "", parts.start[0])]
    lines += [(name, _value_of(name, model, row), sizes[name]) for name in names[:MOST_COLUMNS]]
    if others := names[MOST_COLUMNS:]:
        lines.append((f"{len(others):,} more", "", sum(sizes[name] for name in others)))
    table = pd.DataFrame(lines, columns=["column", "value", "contribution"])
    table["running"] = table["contribution"].cumsum()
    return f"The contributions add up to {parts.scale.format('the prediction')}.\n{_text(table)}"


def _value_of(column: str, model: Model, row: Rows) -> str:
    cells = {
        name.removeprefix(column).lstrip("."): _cell(row.features[name].iloc[0])
        for name, source in model.recipe.sources.items()
        if source == column
    }
    if not cells and row.exposure is not None:
        return _cell(row.exposure[0])
    text = ", ".join(f"{part} {cell}".strip() for part, cell in cells.items())
    return text if len(text) <= _VALUE_WIDTH else text[: _VALUE_WIDTH - 3] + "..."


def _by_tree(member: Member, row: Rows, whole: bool) -> str:
    trace = member.estimator.trace(member.encoder.transform(row.features))
    shown = trace.rename(columns={"prediction": "running"}).head(None if whole else FIRST_TREES + 1)
    shown.loc[0, ["output", "step"]] = np.nan
    lines = [
        f"{member.name or 'The model'}, tree by tree (an output estimates what is still missing):"
    ]
    lines.append(_text(shown))
    if member.estimator.link == "log":
        lines.append("Each step multiplies the running value by exp(step).")
    if left_out := len(trace) - len(shown):
        lines.append(f"... and {left_out:,} more, which trace=true shows.")
    return "\n".join(lines)


def _text(table: pd.DataFrame) -> str:
    return table.to_string(index=False, float_format=_number, na_rep="")


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "blank"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _number(value: float) -> str:
    return f"{value:.4f}" if 1e-4 <= abs(value) < 1e9 else f"{value:.4g}"
