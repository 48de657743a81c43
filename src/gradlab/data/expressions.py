"""Expressions over the columns of one row, in the SQL of polars.

Only the words and signs listed here reach polars. That leaves no way to write a subquery, which
could read a file, or an aggregate or a window, which would carry values from one split to another.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl

from gradlab.data.values import categories, cells
from gradlab.data.values.reading import Values
from gradlab.errors import UserError, suggestion

FUNCTIONS = (
    *("ln", "log", "log10", "log2", "log1p", "exp", "sqrt", "pow", "power", "abs", "round"),
    *("floor", "ceil", "sin", "cos", "tan", "radians", "least", "greatest"),
    *("if", "coalesce", "nullif", "lower", "upper", "length", "left", "right", "substr"),
)
_KEYWORDS = {"and", "or", "not", "is", "null", "in", "between", "like", "true", "false"}
_CASE = {"case", "when", "then", "else", "end"}
_TOKEN = re.compile(
    r"""(?ix) date\s*'(?P<date>[^']*)'
    | (?P<text>'(?:[^']|'')*')
    | "(?P<quoted>[^"]*)" | `(?P<ticked>[^`]*)`
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?(?!\w))
    | (?P<word>\w+(?:\.\w+)*)(?P<call>\s*\()?
    | (?P<sign><=|>=|<>|!=|==|\|\||\*(?!\*)|[-+/%(),<>=])
    | (?P<other>\*\*|\S)"""
)
_INSTEAD = {"**": "pow(x, y)", "^": "pow(x, y)", "&": "and", "|": "or", "!": "not"}
_EPOCH, _DAY = np.datetime64(0, "us"), np.timedelta64(1, "D")
_CHUNK_ROWS, _MAX_LENGTH = 1 << 20, 2000


class Expression:
    def __init__(self, name: str, text: str) -> None:
        self.names: list[str] = []  # of the columns in it, as they are written
        self._setting, self._text = f"dataset.derive.{name}", text
        if len(text) > _MAX_LENGTH:
            raise UserError(
                f"{self._setting} is longer than the limit of {_MAX_LENGTH:,} characters."
            )
        # Outside a CASE, `end` is more likely a column.
        has_case = re.search(r"(?is)\bcase\b.*\bwhen\b", text)
        self._keywords = _KEYWORDS | _CASE if has_case else _KEYWORDS
        sql = " ".join(map(self._translated, _TOKEN.finditer(text)))
        try:
            self._expression = pl.sql_expr(f"({sql})")
        except pl.exceptions.PolarsError:
            raise self._mistake(
                "is not a whole expression. Check its brackets and each function's arguments, and "
                'put a name with spaces in "double quotes".'
            ) from None
        if not self.names:
            raise self._mistake('uses no column. A name that is a number goes in "double quotes".')

    def evaluate(self, inputs: list[Values]) -> Values:
        """From a column for each name: numbers, with blanks for infinities, or else categories."""
        numbers, labels = np.empty(len(inputs[0])), []
        for start in range(0, max(len(numbers), 1), _CHUNK_ROWS):
            at = slice(start, start + _CHUNK_ROWS)
            frame = pl.DataFrame({f"c{i}": _series(each[at]) for i, each in enumerate(inputs)})
            with self._plain_errors(inputs):
                result = frame.select(self._expression).to_series()
            if result.dtype == pl.String:
                labels.append(categories.encoded(cells.plain(result.to_arrow())))
            else:
                found = result.cast(pl.Float64).to_numpy()
                numbers[at] = np.where(np.isfinite(found), found, np.nan)
        return categories.parse_categories(labels, "point") if labels else numbers

    def _translated(self, token: re.Match[str]) -> str:
        word = (token["word"] or "").lower()
        if token["text"] or token["sign"] or word in self._keywords:
            return token[0]
        if number := token["number"]:  # SQL takes 0.5 for a decimal of few places
            return number if number.isdigit() else f"{float(number):.17e}"
        if token["date"] is not None:
            return f"({self._days(token['date']):.17e})"
        if token["call"]:
            if word not in FUNCTIONS:
                raise self._mistake(
                    f"calls {word}(), which is not among the functions of one row. "
                    + suggestion(word, FUNCTIONS)
                )
            return "ln(" if word == "log" else f"{word}("
        if sign := token["other"]:
            advice = f"Write {_INSTEAD[sign]}." if sign in _INSTEAD else "Check its quotes."
            raise self._mistake(f"cannot have {sign!r} there. {advice}")
        if (name := token["word"] or token["quoted"] or token["ticked"] or "") not in self.names:
            self.names.append(name)
        return f"c{self.names.index(name)}"

    def _days(self, text: str) -> float:
        try:
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
        except ValueError:
            raise self._mistake(f"has the date '{text}'. Write it as 2024-01-31.") from None
        return float((np.datetime64(moment, "us") - _EPOCH) / _DAY)

    @contextmanager
    def _plain_errors(self, inputs: list[Values]) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.PolarsError as error:
            cause = re.split(r"[\n;(]", str(error))[0].strip()
            kinds = ", ".join(map("'{}' holds {}".format, self.names, map(_kind, inputs)))
            raise self._mistake(f"cannot be computed where {kinds}: {cause}.") from None

    def _mistake(self, what: str) -> UserError:
        return UserError(f"{self._setting}: {self._text!r} {what}")


def _series(values: Values) -> pl.Series:
    """Dates are counts of days, so that their differences are plain numbers."""
    if isinstance(values, pd.Categorical):
        labels = pl.Series([*values.categories, None], dtype=pl.String)
        return labels.gather(values.codes.astype(np.int32))  # a blank's code is -1
    numbers = (values - _EPOCH) / _DAY if values.dtype.kind == "M" else values.astype(float)
    return pl.Series(numbers, nan_to_null=True)


def _kind(values: Values) -> str:
    return {"O": "text", "M": "dates"}.get(values.dtype.kind, "numbers")
