"""Deals rows into training, validation and test, and filters outliers from training."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gradlab.config.schema import SplitSpec
from gradlab.data.checks.leaks import find_leaks
from gradlab.data.checks.profile import profile
from gradlab.data.spec import Outliers
from gradlab.data.table import Table
from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.verdict.resampling import Units, resampling_units


@dataclass(frozen=True)
class Split:
    rows: dict[str, np.ndarray]  # positions in the table; a split without rows is absent
    units: Units | None  # how the validation rows are resampled
    record: Record


def split(table: Table, spec: SplitSpec, outliers: Outliers, seed: int) -> Split:
    groups = _groups(table, spec)
    rows = _deal(table, spec, groups, seed)
    dealt_for_training = len(rows["train"])
    rows["train"] = _without_outliers(table.frame, rows["train"], outliers)
    if len(rows["train"]) < 2:
        raise UserError("Fewer than two rows are left for training.")

    record = Record(metrics={f"{name}_rows": len(at) for name, at in rows.items() if len(at)})
    if outliers.sigmas and outliers.columns:
        record.metrics["outliers_dropped"] = dealt_for_training - len(rows["train"])
    modelled = table.frame[[*table.features, table.target]]
    record.files["profile.csv"] = profile(modelled, rows)
    train = modelled.iloc[rows["train"]]
    record.notes += find_leaks(train[table.features], train[table.target])

    units = _units(table, spec, rows["val"], groups) if len(rows["val"]) else None
    return Split({name: at for name, at in rows.items() if len(at)}, units, record)


def _groups(table: Table, spec: SplitSpec) -> np.ndarray | None:
    """A number for each row; rows with the same number stay on one side."""
    if spec.column is None:
        return table.duplicates
    column = table.frame[spec.column]
    if spec.name != "time":
        return pd.factorize(column, sort=True, use_na_sentinel=False)[0]
    if column.dtype.kind not in "Mfiu":
        raise UserError(f"split=time needs dates or numbers, but '{spec.column}' holds text.")
    if blanks := column.isna().sum():
        raise UserError(f"split=time cannot place {blanks:,} rows whose '{spec.column}' is blank.")
    return pd.factorize(column, sort=True)[0]


def _deal(
    table: Table, spec: SplitSpec, groups: np.ndarray | None, seed: int
) -> dict[str, np.ndarray]:
    """Line the groups up, by time or by chance, and cut the line. Test rows come last."""
    n_rows = len(table.frame)
    groups = np.arange(n_rows) if groups is None else groups
    by_time = spec.name == "time"
    test_share = spec.test if table.held_out is None else 0.0

    # Test rows do not follow `seed`, or in a sweep over seeds they would validate other trials.
    is_test = table.held_out
    if is_test is None:
        is_test = _places(groups, groups, None if by_time else (spec.test_seed, 0)) >= 1 - spec.test
    place = _places(groups, groups[~is_test], None if by_time else (seed, 1))
    if spec.folds:
        is_val = ~is_test & (np.floor(place * spec.folds) == spec.fold)
    else:
        is_val = ~is_test & (place >= 1 - spec.val / (1 - test_share))
    masks = {"train": ~is_test & ~is_val, "val": is_val, "test": is_test}

    for name, wanted in {"train": True, "val": spec.val or spec.folds, "test": test_share}.items():
        if wanted and not masks[name].any():
            what = f"values of '{spec.column}'" if spec.column else "different rows"
            raise UserError(
                f"The {name} split is empty: {len(np.unique(groups)):,} {what} are too few."
            )
    return {name: np.flatnonzero(mask) for name, mask in masks.items()}


def _places(groups: np.ndarray, lined_up: np.ndarray, seed: tuple[int, int] | None) -> np.ndarray:
    """From 0 to 1, where the middle of each row's group stands among the rows that are lined up."""
    sizes = np.bincount(lined_up, minlength=groups.max() + 1)
    line = np.arange(len(sizes))
    if seed:
        np.random.default_rng(seed).shuffle(line)
    middles = np.empty(len(sizes))
    middles[line] = np.cumsum(sizes[line]) - sizes[line] / 2
    return middles[groups] / max(1, len(lined_up))


def _without_outliers(frame: pd.DataFrame, train: np.ndarray, outliers: Outliers) -> np.ndarray:
    if outliers.sigmas is None:
        return train
    is_outlier = np.zeros(len(train), bool)
    for name in outliers.columns:
        if frame[name].dtype.kind not in "fiu":
            raise UserError(f"The outlier filter needs numbers, but '{name}' holds none.")
        values = frame[name].iloc[train].astype(np.float64)
        is_outlier |= ((values - values.mean()).abs() > outliers.sigmas * values.std()).to_numpy()
    return train[~is_outlier]


def _units(table: Table, spec: SplitSpec, val: np.ndarray, groups: np.ndarray | None) -> Units:
    ids, actual = table.frame.index.to_numpy()[val], table.frame[table.target].to_numpy()[val]
    labels = None if groups is None else groups[val]
    if spec.name != "time" or labels is None:
        return resampling_units(ids, actual, labels)
    # Blocks are cut in time order, and then handed back in the order of the rows.
    order = np.argsort(labels, kind="stable")
    blocks = resampling_units(ids[order], actual[order], in_time_order=True)
    return replace(blocks, unit_of_row=blocks.unit_of_row[np.argsort(order)])
