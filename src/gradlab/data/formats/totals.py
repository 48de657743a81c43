"""Rows of totals, subtotals and averages, wherever they stand.

A label alone proves nothing: Total is a company, and Average a grade. So a labelled row is left
out only if its numbers are the sums or means of the rows above or below it, and if that holds for
most rows that are labelled in the same way.
"""

import re
from collections import defaultdict
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.values import cells
from gradlab.data.values.cells import Batch
from gradlab.data.values.columns import habits_of
from gradlab.data.values.numbers import evident_mark, numbers_only, parse_numbers
from gradlab.wording import counted

_WORDS = (
    "totals|totale|totaal|total|summe|somme|sum|gesamt|ergebnis|итого|合計|合计|all"
    "|average|avg|mean|mittelwert|durchschnitt|moyenne"
)
_PREFIX = "sub|over|zwischen|gesamt|ins"
_LABEL = re.compile(rf"(?is)(.*?)\b((?:{_PREFIX})?(?:{_WORDS}))\b(.*)")
# These are not checked, and so count only next to a row that is.
_STATISTIC = (
    r"(?i) *(?:m(?:in|ax)(?:imum)?|median|count|sd|sem|(?:std?|standard)\.? ?dev.*|std):? *"
)

_LABEL_COLUMNS, _NUMBER_COLUMNS = 4, 30  # how many are looked at
_MOST_GROUPS = 32  # that a total may span, unless it spans them all

Style = tuple[str, bool, bool]  # a label's word, and whether there is text before and after it
_NO_LABEL: Style = ("", False, False)


class Totals:
    """Takes them out of one table's batches."""

    def __init__(self) -> None:
        self._dropped: list[str] = []  # their labels
        self._doubtful: list[str] = []
        self._ordinary: set[Style] = set()  # labels that have turned out to be categories

    def without(self, batch: Batch, is_first: bool, is_last: bool) -> Batch:
        styles, labels = _labelled(batch, unlabelled_too=is_first and is_last)
        styles = {style: rows for style, rows in styles.items() if style not in self._ordinary}
        if not styles or (numbers := _numbers(batch)) is None:
            return batch
        dropped = np.zeros(len(numbers), bool)
        # Totals stand among averages, so try all labels at once; but some may be on plain rows.
        for attempt in [list(styles), *([style] for style in styles if len(styles) > 1)]:
            marked = dropped | np.any([styles[style] for style in attempt], axis=0)
            marked = _with_statistics(marked, batch)
            adds_up = _adds_up(numbers, marked, labels != "", is_first, is_last)
            for style in attempt:
                dropped |= _accepted(style, styles[style], adds_up, is_first, is_last)
        dropped = _with_statistics(dropped, batch)

        for style, rows in styles.items():
            if rows.sum() >= 20 and not dropped[rows].any():
                self._ordinary.add(style)
            elif "total" in style[0] and not style[2]:
                self._doubtful += labels[rows & ~dropped].tolist()
        self._dropped += labels[dropped].tolist()
        return {name: values.filter(~dropped) for name, values in batch.items()}

    def notes(self, source: str) -> list[str]:
        notes = []
        if self._dropped:
            label = next(filter(None, self._dropped), None)
            notes.append(
                f"Left out {counted(len(self._dropped), 'row')} of totals or averages in {source}"
                f"{f', such as {label[:40]!r}' if label else ''} (dataset.keep_totals)."
            )
        if self._doubtful:
            notes.append(
                f"Kept the row {self._doubtful[0][:40]!r} of {source}, which is not the sum of the "
                "rows beside it. A rule in dataset.cleaning can drop it."
            )
        return notes


def _labelled(batch: Batch, unlabelled_too: bool) -> tuple[dict[Style, np.ndarray], np.ndarray]:
    """The rows that have each style of label, and each row's label."""
    first = next(iter(batch.values()))
    styles: dict[Style, np.ndarray] = defaultdict(lambda: np.zeros(len(first), bool))
    columns = [values for values in islice(batch.values(), _LABEL_COLUMNS) if _may_label(values)]
    labels = np.full(len(first) if columns or unlabelled_too else 0, "", object)
    for values in columns:
        texts, rows = cells.distinct(values)
        by_style = defaultdict(list)
        for code in np.flatnonzero(cells.matches(texts, rf"(?is).{{0,60}}(?:{_WORDS}).{{0,60}}")):
            if found := _LABEL.fullmatch(texts[code].as_py().strip(" :*")):
                by_style[found[2].lower(), bool(found[1]), bool(found[3])].append(code)
        for style, codes in by_style.items():
            has_it = np.isin(rows, codes)
            styles[style] |= has_it
            labels[has_it] = values.filter(has_it).to_numpy(zero_copy_only=False)
    if unlabelled_too and 0 < (blank := cells.empty(first) & (labels == "")).mean() <= 1 / 6:
        styles[_NO_LABEL] = blank
    return styles, labels


def _may_label(values: pa.Array) -> bool:
    """One search through all of a column's text rules out most columns at little cost."""
    if not cells.is_text(values):
        return False
    text = cells.end_to_end(values)
    has_letters = np.frombuffer(text[0].as_buffer(), np.uint8).max(initial=0) >= ord("A")
    return bool(has_letters and pc.match_substring_regex(text, f"(?i){_WORDS}")[0].as_py())


def _numbers(batch: Batch) -> np.ndarray | None:
    usual, columns = habits_of(batch, None).decimal or "point", []
    for values in islice(reversed(batch.values()), _NUMBER_COLUMNS):
        values = numbers_only(values)
        mark = evident_mark(cells.trimmed(values[:200])) if cells.is_text(values) else None
        try:
            columns.append(parse_numbers(values, mark or usual))
        except cells.StrayCell:
            continue
    return np.column_stack(columns) if columns else None


def _adds_up(
    numbers: np.ndarray, marked: np.ndarray, labelled: np.ndarray, is_first: bool, is_last: bool
) -> np.ndarray:
    """Which marked rows hold the sums or means of a run of plain rows that they touch."""
    plain, own = numbers[~marked], numbers[marked]
    start = np.zeros((1, numbers.shape[1]))
    sums = np.cumsum(np.vstack([start, np.nan_to_num(plain)]), axis=0)
    counts = np.cumsum(np.vstack([start, ~np.isnan(plain)]), axis=0)
    size, filled = np.abs(own), ~np.isnan(own)
    largest = np.fmax.reduce(np.abs(plain), axis=0, initial=0)
    rounding = np.minimum(_last_place(own) / 2, 0.02 * size) + 1e-9 * size
    telling = (size >= 20) | (own % 1 > 0)  # small counts agree by chance too often
    varies = (np.abs(np.diff(plain, axis=0)) > 0).any(axis=0)  # a constant is always its own mean
    here = np.cumsum(~marked)[marked]

    def over(there: np.ndarray | int, means_too: bool) -> np.ndarray:
        low, high = np.minimum(here, there), np.maximum(here, there)
        total, count = sums[high] - sums[low], counts[high] - counts[low]
        is_sum = (count > 0) & (np.abs(own - total) <= 1e-3 * size)
        # A run that goes on into another batch has a sum that is only known to be larger.
        is_cut = ((low == 0) & (not is_first)) | ((high == len(plain)) & (not is_last))
        is_sum |= is_cut[:, None] & (size > 2 * largest) & (size >= np.abs(total)) & (count > 0)
        is_mean = (count > 0) & (np.abs(own - total / np.maximum(count, 1)) <= rounding)
        fits = is_sum | (is_mean & means_too) | ((own == 0) & (count == 0))
        towers = is_sum & (size > largest)
        is_certain = (towers & telling & (count >= 5)).any(axis=1)
        is_likely = (towers & (telling | (count >= 5))).any(axis=1)
        is_likely |= 2 * (is_sum & telling & (count > 1)).sum(axis=1) >= filled.sum(axis=1).clip(1)
        is_likely |= (fits | ~filled).all(axis=1) & (fits & telling & (is_sum | varies)).any(axis=1)
        return is_certain | (is_likely & labelled[marked])

    edges = np.unique([0, *here, len(plain)])
    place = np.searchsorted(edges, here)
    near = [0, len(plain), *(edges.take(place + step, mode="clip") for step in (-1, 1))]
    found = np.any([over(there, means_too=True) for there in near], axis=0)
    if 1 / 3 <= found.mean() < 1:  # the others may be totals of subtotals
        for step in range(-_MOST_GROUPS, _MOST_GROUPS + 1):
            found |= over(edges.take(place + step, mode="clip"), means_too=False)
    adds_up = np.zeros(len(numbers), bool)
    adds_up[marked] = found
    return adds_up


def _last_place(numbers: np.ndarray) -> np.ndarray:
    """0.01 for 3.14."""
    places = range(7)
    is_round = [np.round(numbers, place) == numbers for place in places]
    return np.select(is_round, [10.0**-place for place in places], 1e-6)


def _accepted(
    style: Style, rows: np.ndarray, adds_up: np.ndarray, is_first: bool, is_last: bool
) -> np.ndarray:
    """Those of the rows with one style of label that are to be left out."""
    at, accepted = np.flatnonzero(rows), rows & adds_up
    if accepted.sum() >= 2 / 3 * len(at):
        accepted[at[0]] |= not is_first  # its run may have begun in the batch before
        accepted[at[-1]] |= not is_last
        return accepted
    # Of a long table only one batch is at hand, so a lone Average at its end is taken at its word.
    at_end = is_last and not is_first and at[0] >= len(rows) - 5
    return rows & (at_end and len(at) == 1 and not any(style[1:]))


def _with_statistics(dropped: np.ndarray, batch: Batch) -> np.ndarray:
    first = next(iter(batch.values()))
    if not dropped.any() or not cells.is_text(first):
        return dropped
    summary = dropped | cells.matches(first, _STATISTIC)
    run = np.cumsum(~summary)  # the same for neighbouring rows of a summary
    return summary & np.isin(run, run[dropped])
