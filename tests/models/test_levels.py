import numpy as np
import pandas as pd
import polars as pl
import pytest

from gradlab.models.levels import BLANK, UNSEEN, as_pandas, codes_of, learn_levels, levels_of


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_levels_are_matched_by_value_whatever_the_type_or_order(dtype):
    levels = levels_of(pd.Series(["b", "c", None, "a", "c"], dtype=dtype))
    assert levels.tolist() == ["a", "b", "c"]
    fresh = pd.Series(pd.Categorical(["c", "z", None, "a"], ["z", "c", "a"])).astype(dtype)
    assert codes_of(fresh, levels).tolist() == [2, UNSEEN, BLANK, 0]
    assert codes_of(fresh, levels.astype(str)).tolist() == [2, UNSEEN, BLANK, 0]


def test_a_declared_level_that_no_row_has_is_not_learned():
    column = pd.Series(pd.Categorical([3, 1, 3, 2, 1, 3], [9, 3, 2, 1]))
    assert levels_of(column).tolist() == [1, 2, 3]
    assert levels_of(column, commonest_first=True).tolist() == [3, 1, 2]


def test_a_number_and_its_text_are_one_level():
    column = pd.Series([1, "1", "a", "a", 1, None])
    levels = levels_of(column, commonest_first=True)
    assert levels.tolist() == ["1", "a"]
    assert codes_of(column, levels).tolist() == [0, 0, 1, 1, 0, BLANK]
    assert codes_of(pd.Series([1, 2, np.nan]), levels).tolist() == [0, UNSEEN, BLANK]


def test_numbers_in_place_of_words_are_refused_but_blanks_are_not():
    levels = levels_of(pd.Series(["a", "b"]))
    assert codes_of(pd.Series([np.nan]), levels).tolist() == [BLANK]
    with pytest.raises(ValueError, match="'town' must hold text"):
        codes_of(pd.Series([0, 1], name="town"), levels)


def test_a_polars_frame_has_the_levels_of_its_text_columns():
    frame = pl.DataFrame({"x": [1.0, 2.0, 3.0], "town": ["b", None, "a"]})
    [(position, levels)] = learn_levels(frame).items()
    assert (position, levels.tolist()) == (1, ["a", "b"])
    assert codes_of(as_pandas(frame)["town"], levels).tolist() == [1, BLANK, 0]
