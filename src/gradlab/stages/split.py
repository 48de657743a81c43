"""Deals rows into training, validation and test, or into folds, and filters outliers."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gradlab.config.schema import USUAL_VAL, SplitSpec
from gradlab.data.checks.leaks import find_leaks
from gradlab.data.checks.profile import profile
from gradlab.data.spec import Outliers
from gradlab.data.table import Table
from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.verdict.resampling import Units, resampling_units

# split=auto cross-validates a table with this many rows; docs/benchmarks.md has the measurements.
SMALL_TABLE = range(20, 4000)
AUTO_FOLDS = 5
STOPPING_SHARE = 0.2  # of a fold's training rows, which choose its number of steps
_MICROSECONDS_A_DAY = 86_400e6

BySplit = dict[str, np.ndarray]  # positions in the table; a split without rows is absent


@dataclass(frozen=True)
class Dealer:
    """The rules that all splits and folds of a table follow."""

    groups: np.ndarray  # a number for each row; rows with the same number stay on one side
    moments: np.ndarray | None  # the time of each group, for a split by time
    gap: float
    outliers: Outliers

    def places(self, among: np.ndarray, seed: tuple[int, int]) -> np.ndarray:
        """From 0 to 1, where each row's group stands when some rows line up by time or chance."""
        lined_up = self.groups[among]
        sizes = np.bincount(lined_up, minlength=self.groups.max() + 1)
        line = np.arange(len(sizes))
        if self.moments is None:
            np.random.default_rng(seed).shuffle(line)
        middles = np.empty(len(sizes))
        middles[line] = np.cumsum(sizes[line]) - sizes[line] / 2
        return middles[self.groups] / max(1, len(lined_up))

    def before(self, pool: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The rows of the pool that may train a model for the predicted ones."""
        if self.moments is None or not len(predicted):
            return pool
        start = self.moments[self.groups[predicted].min()]
        return pool[self.moments[self.groups[pool]] < start - self.gap]

    def training_rows(self, table: Table, pool: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        rows = _without_outliers(table.frame, self.before(pool, predicted), self.outliers)
        if len(rows) < 2:
            cause = f" before a split.gap of {self.gap:g}" if self.gap else ""
            raise UserError(f"Fewer than two rows are left for training{cause}.")
        return rows


@dataclass(frozen=True)
class Folds:
    labels: dict[int, str]  # of those that are run, by number
    fold_of_row: np.ndarray  # -1 for a row that no fold scores
    pool: np.ndarray  # all but the test rows
    dealer: Dealer
    seed: int

    def rows(self, table: Table, fold: int) -> BySplit:
        is_scored = self.fold_of_row[self.pool] == fold
        val = self.pool[is_scored]
        return {"train": self.dealer.training_rows(table, self.pool[~is_scored], val), "val": val}

    def stopping_rows(self, table: Table, fold: int) -> BySplit:
        """The fold's training rows, split once more: the rows that score it have no say."""
        train = self.rows(table, fold)["train"]
        by_row = replace(self.dealer, groups=np.arange(len(table.frame)), moments=None)
        for dealer in self.dealer, by_row:  # a few large groups may not divide
            stops = dealer.places(train, (self.seed, 2 + fold))[train] >= 1 - STOPPING_SHARE
            rest = dealer.before(train[~stops], train[stops])
            if stops.any() and len(rest) > 1:
                return {"train": rest, "val": train[stops]}
        raise UserError(f"A fold's {len(train)} training rows are too few to stop early on.")


@dataclass(frozen=True)
class Split:
    # With folds, `val` has every row that a fold scores, and `train` all but the test rows.
    rows: BySplit
    units: Units | None  # how the validation rows are resampled
    folds: Folds | None = None
    record: Record = field(default_factory=Record)


def split(table: Table, spec: SplitSpec, outliers: Outliers, seed: int) -> Split:
    dealer, n_rows = _dealer(table, spec, outliers), len(table.frame)
    # Test rows do not follow `seed`, or in a sweep over seeds they would validate other trials.
    is_test, test_share = table.held_out, 0.0
    if is_test is None:
        test_share = spec.test
        is_test = dealer.places(np.arange(n_rows), (spec.test_seed, 0)) >= 1 - spec.test
    pool, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    place = dealer.places(pool, (seed, 1))

    n_folds = spec.folds or _auto_folds(spec, place[pool], test_share)
    fold_of_row = np.where(is_test, -1, _fold_at(place, spec, n_folds, test_share)).astype(np.int8)
    numbers = list(range(n_folds or 1)) if spec.fold is None else [spec.fold]
    wanted = {"val": numbers if n_folds or spec.val != 0 else [], "test": [-1] * bool(test_share)}
    for name, labels in wanted.items():
        if not all((is_test if name == "test" else fold_of_row == k).any() for k in labels):
            what = f"values of '{spec.column}'" if spec.column else "different rows"
            n_groups = len(np.unique(dealer.groups))
            raise UserError(f"The {name} split is empty: {n_groups:,} {what} are too few.")

    val, folds = np.flatnonzero(np.isin(fold_of_row, numbers)), None
    # Rows from a file of their own may be of any time, so they leave no gap.
    predicted = test if table.held_out is None else test[:0]
    if n_folds:
        labels_of_folds = {k: _label(table, spec, fold_of_row == k, k) for k in numbers}
        folds = Folds(labels_of_folds, fold_of_row, pool, dealer, seed)
        folds.rows(table, numbers[0])  # refuses a first period with no past to train on
    elif len(val):
        pool, predicted = pool[fold_of_row[pool] < 0], val
    rows = {"train": dealer.training_rows(table, pool, predicted), "val": val, "test": test}

    record = _checks(table, rows) | Record(notes=_notes(table, spec, n_folds, len(val)))
    if outliers.sigmas and outliers.columns:
        n_dealt = len(dealer.before(pool, predicted))
        record.metrics["outliers_dropped"] = n_dealt - len(rows["train"])
    units = _units(table, spec, val, dealer.groups[val]) if len(val) else None
    return Split({name: at for name, at in rows.items() if len(at)}, units, folds, record)


def _dealer(table: Table, spec: SplitSpec, outliers: Outliers) -> Dealer:
    if spec.column is None:
        groups = np.arange(len(table.frame)) if table.duplicates is None else table.duplicates
        return Dealer(groups, None, 0, outliers)
    column = table.frame[spec.column]
    if spec.name != "time":
        return Dealer(pd.factorize(column, sort=True, use_na_sentinel=False)[0], None, 0, outliers)
    if column.dtype.kind not in "Mfiu":
        raise UserError(f"split=time needs dates or numbers, but '{spec.column}' holds text.")
    if blanks := column.isna().sum():
        raise UserError(f"split=time cannot place {blanks:,} rows whose '{spec.column}' is blank.")
    groups, moments = pd.factorize(column.to_numpy(), sort=True)
    if column.dtype.kind == "M":
        moments = moments.astype("datetime64[us]").astype(np.int64) / _MICROSECONDS_A_DAY
    return Dealer(groups, moments, spec.gap, outliers)


def _auto_folds(spec: SplitSpec, place: np.ndarray, test_share: float) -> int:
    """0 for one split, which copies of a few rows also get: they might leave a fold empty."""
    is_small = round(len(place) / (1 - test_share)) in SMALL_TABLE
    if spec.name != "auto" or spec.val is not None or not is_small:
        return 0
    return AUTO_FOLDS if len(np.unique(np.floor(place * AUTO_FOLDS))) == AUTO_FOLDS else 0


def _fold_at(place: np.ndarray, spec: SplitSpec, n_folds: int, test_share: float) -> np.ndarray:
    """The fold that scores each place in the line, or -1. One split is the one last fold."""
    if n_folds and spec.name != "time":
        return np.floor(place * n_folds)
    if n_folds and spec.val is None:
        width = 1 / (n_folds + 1)
    else:
        width = (USUAL_VAL if spec.val is None else spec.val) / (1 - test_share)
    starts = 1 - width * np.arange(n_folds or 1, 0, -1)
    return np.searchsorted(starts, place, "right") - 1


def _label(table: Table, spec: SplitSpec, is_scored: np.ndarray, fold: int) -> str:
    if spec.name != "time":
        return f"fold {fold}"
    start = table.frame[spec.column][is_scored].min()
    return f"from {str(start).removesuffix(' 00:00:00').removesuffix('.0')}"


def _notes(table: Table, spec: SplitSpec, n_folds: int, n_val: int) -> list[str]:
    notes = []
    if spec.name == "auto" and spec.val is None:
        how = f"{n_folds}-fold cross-validation" if n_folds else "one split"
        notes.append(f"Validation is by {how}, which scores {n_val:,} rows (split=auto).")
    if table.dates and n_val and spec.column is None:
        notes.append(
            "Rows are split at random, though they have dates. To score a forecast, set "
            f"split=time and split.column to '{table.dates[0]}'."
        )
    return notes


def _checks(table: Table, rows: BySplit) -> Record:
    modelled = table.frame[[*table.features, table.target]]
    train = modelled.iloc[rows["train"]]
    return Record(
        metrics={f"{name}_rows": len(at) for name, at in rows.items() if len(at)},
        files={"profile.csv": profile(modelled, rows)},
        notes=find_leaks(train[table.features], train[table.target]),
    )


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


def _units(table: Table, spec: SplitSpec, val: np.ndarray, groups: np.ndarray) -> Units:
    ids, actual = table.frame.index.to_numpy()[val], table.frame[table.target].to_numpy()[val]
    if spec.name != "time":
        has_groups = spec.column is not None or table.duplicates is not None
        return resampling_units(ids, actual, groups if has_groups else None)
    # Blocks are cut in time order, and then handed back in the order of the rows.
    order = np.argsort(groups, kind="stable")
    blocks = resampling_units(ids[order], actual[order], in_time_order=True)
    return replace(blocks, unit_of_row=blocks.unit_of_row[np.argsort(order)])
