"""How a feature is computed from the joined columns, in training and ever after."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import Struct

from gradlab.data.values.categories import encoded, parse_categories
from gradlab.data.values.dates import calendar_feature
from gradlab.data.values.reading import Columns, Values


class Feature(Struct, frozen=True, omit_defaults=True):
    """A column of the joined table, one calendar feature of it, or an expression over others."""

    name: str
    column: str
    join: str | None = None  # the lookup that has the column, unless the main table does
    part: str | None = None  # of a date, such as "hour"
    categorical: bool = False
    expression: str | None = None
    inputs: tuple["Feature", ...] = ()  # what the expression's names stand for, in their order

    @property
    def origin(self) -> tuple[str | None, str]:
        return self.join, self.column

    def of(self, columns: Columns) -> Values:
        if self.expression is not None:
            values = self._derived(columns)
        elif self.part is not None:
            values = calendar_feature(np.asarray(columns[self.origin]), self.part)
        else:
            return columns[self.origin]
        if self.categorical and not isinstance(values, pd.Categorical):
            return parse_categories([encoded(pa.array(values, from_pandas=True))], "point")
        return values

    def _derived(self, columns: Columns) -> Values:
        from gradlab.data.expressions import Expression  # only these features need polars

        if self.origin not in columns:  # others may be derived from this one in turn
            expression = Expression(self.name, str(self.expression))
            columns[self.origin] = expression.evaluate([each.of(columns) for each in self.inputs])
        return columns[self.origin]


def read_for(features: Iterable[Feature]) -> list[Feature]:
    """The columns of files, and their calendar features, that these are computed from."""
    found = (read_for(each.inputs) if each.expression else [each] for each in features)
    return list(dict.fromkeys(feature for some in found for feature in some))
