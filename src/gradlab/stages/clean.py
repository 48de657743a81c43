"""Stage 2: drop rows by the dataset's named rules, and count what each one dropped."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from gradlab.data.names import metric_key
from gradlab.data.rows import check_range
from gradlab.data.spec import DatasetSpec, Rule
from gradlab.data.table import Table
from gradlab.data.values.categories import label
from gradlab.data.values.cells import NONE_WORDS
from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.wording import counted

MIN_ROWS = 5


def clean(table: Table, spec: DatasetSpec) -> Table:
    """A row that meets several rules counts towards the first."""
    frame, record = table.frame, Record()
    rules = {"blank_target": Rule(column=table.target, drop_if="blank")}
    rules |= {name: rule for name, rule in spec.cleaning.items() if rule is not None}
    kept, dropped = np.ones(len(frame), bool), {}
    for name, rule in rules.items():
        meets = _meets(frame[rule.column], rule, name) & kept
        dropped[name] = int(np.count_nonzero(meets))
        kept &= ~meets
    _check_weights(table, kept)
    if table.weight:  # such rows count for nothing, and a split could be left with no others
        weightless = kept & (frame[table.weight].to_numpy() == 0)
        dropped["zero_weight"] = int(np.count_nonzero(weightless))
        kept &= ~weightless
    record.metrics = {f"clean/{metric_key(name)}": count for name, count in dropped.items()}
    record.metrics["clean/rows"] = int(np.count_nonzero(kept))
    if blanks := dropped["blank_target"]:
        record.notes.append(f"Dropped {counted(blanks, 'row')} with a blank '{table.target}'.")

    _check_enough_rows(kept, table.held_out, dropped)
    if spec.log_target:
        _check_not_negative(frame[table.target], kept)
    wanted = [name for name in frame if name not in table.for_rules]
    return replace(
        table,
        frame=frame[wanted] if kept.all() else _rows(frame[wanted], kept),
        held_out=None if table.held_out is None else table.held_out[kept],
        duplicates=None if table.duplicates is None else table.duplicates[kept],
        record=table.record | record,
        for_rules=[],
    )


def _meets(column: pd.Series, rule: Rule, name: str) -> np.ndarray:
    """Blanks meet only `blank`: they are neither equal to nor different from anything."""
    if rule.drop_if in ("below", "above") and column.dtype.kind not in "if":
        raise UserError(f"dataset.cleaning.{name}: '{rule.column}' is not read as numbers.")
    match rule.drop_if:
        case "blank":
            meets = _is_blank(column)
        case "filled":
            meets = ~_is_blank(column, none_too=True)  # a column of errors that says None has none
        case "below":
            meets = column < rule.value
        case "above":
            meets = column > rule.value
        case "equal":
            meets = _equals(column, rule.value, name)
        case "different":
            meets = ~_equals(column, rule.value, name) & ~_is_blank(column)
    return np.asarray(meets)


def _is_blank(column: pd.Series, none_too: bool = False) -> np.ndarray:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.isna().to_numpy()
    labels = column.cat.categories
    says_none = labels.isin(NONE_WORDS)
    among_numbers = labels[~says_none].str.fullmatch(r"-?[0-9.]+").all()
    return np.append(says_none & (none_too or among_numbers), True)[column.array.codes]


def _equals(column: pd.Series, value: object, name: str) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        wanted = _folded(label(str(value)) or "")
        equal = [_folded(category) == wanted for category in column.cat.categories]
        return np.array([*equal, False])[column.array.codes]
    try:
        same = pd.Timestamp(str(value)) if column.dtype.kind == "M" else float(str(value))
    except ValueError:
        raise UserError(f"dataset.cleaning.{name}: '{column.name}' is never '{value}'.") from None
    return np.asarray(column == same)


def _folded(text: str) -> str:
    # YAML turns a bare Yes into true, and so do some exports.
    return {"yes": "true", "no": "false"}.get(text.casefold(), text.casefold())


def _rows(frame: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """Masking the columns side by side takes a fraction of the time and memory of `frame[kept]`."""
    whole = [frame.index.to_numpy(), *(column.values for _, column in frame.items())]
    with ThreadPoolExecutor(2) as pool:
        ids, *columns = pool.map(lambda values: values[kept], whole)
    return pd.DataFrame(
        dict(zip(frame, columns, strict=True)), pd.Index(ids, copy=False), copy=False
    )


def _check_enough_rows(
    kept: np.ndarray, held_out: np.ndarray | None, dropped: dict[str, int]
) -> None:
    counts = ", ".join(f"{name} dropped {count:,}" for name, count in dropped.items() if count)
    cause = f" ({counts})" if counts else ""
    rows = np.count_nonzero(kept if held_out is None else kept & ~held_out)
    if rows < MIN_ROWS:
        raise UserError(f"Too few rows to train on: {rows}{cause}. It takes at least {MIN_ROWS}.")
    if held_out is not None and not (kept & held_out).any():
        raise UserError(f"No row of dataset.test_path is left{cause}.")


def _check_weights(table: Table, kept: np.ndarray) -> None:
    if table.exposure:
        check_range("exposure", table.frame[table.exposure][kept])
    if table.weight:
        weights = table.frame[table.weight]
        check_range("weight", weights[kept])
        if not weights[kept if table.held_out is None else kept & ~table.held_out].any():
            raise UserError(f"dataset.weight: '{table.weight}' is 0 in every row.")


def _check_not_negative(target: pd.Series, kept: np.ndarray) -> None:
    negative = (target.to_numpy() < 0) & kept
    if negative.any():
        raise UserError(
            f"'{target.name}' is negative in {counted(negative.sum(), 'row')} (the first is row "
            f"{target.index[negative.argmax()]}), so its logarithm cannot be modelled. Set "
            "dataset.log_target=false, or drop them with a rule in dataset.cleaning."
        )
