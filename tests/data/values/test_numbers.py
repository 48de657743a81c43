import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradlab.data.values.numbers import parse_numbers
from gradlab.errors import UserError
from tests.data.tables import column_of, read

SPELLINGS = {
    "$1,234.50": 1234.5,
    "$-77.00": -77,
    "-$77": -77,
    "(12.00)": -12,
    "($1,200)": -1200,
    "12-": -12,
    "−3.5": -3.5,
    "15%": 0.15,
    "(1.1 %)": -0.011,
    "£ 5": 5,
    "1'234.5 CHF": 1234.5,
    "5 EUR": 5,
    "1\u00a0234": 1234,
    "12,34,567": 1234567,
    "1.5E-3": 0.0015,
    " +.5 ": 0.5,
    "１２": 12,
    **dict.fromkeys(["", " ", "NA", "n/a", "?", "-", "NULL", "#DIV/0!"], np.nan),
}


def test_spellings(tmp_path):
    np.testing.assert_array_equal(column_of(tmp_path, SPELLINGS), list(SPELLINGS.values()))


@given(st.lists(st.floats(-1e12, 1e12), min_size=1), st.sampled_from(["", "€"]))
def test_grouped_digits_equal_plain_ones(numbers, currency):
    text = [f"{currency}{number:,.4f}" for number in numbers]
    swapped = [cell.translate(str.maketrans(",.", ".,")) for cell in text]
    expected = [float(f"{number:.4f}") for number in numbers]
    assert parse_numbers(pa.array(text), "point").tolist() == expected
    assert parse_numbers(pa.array(swapped), "comma").tolist() == expected


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_an_open_decimal_mark_is_asked_for(tmp_path, cell):
    with pytest.raises(UserError, match=r"column 'x'.*dataset\.decimal"):
        column_of(tmp_path, [cell, "5"], ";")
    readings = {column_of(tmp_path, [cell, "5"], ";", decimal=m)[0] for m in ("point", "comma")}
    assert readings == {1.234, 1234}


def test_another_column_settles_the_decimal_mark(tmp_path):
    frame = read(tmp_path, "a;b;y\n1.234;0,5;1\n2.500;1,25;2\n").frame
    assert frame["a"].tolist() == [1234, 2500]


def test_one_mistyped_comma_does_not_scale_a_column(tmp_path):
    with pytest.raises(UserError, match="row 4, column 'x': '1,5'"):
        column_of(tmp_path, ["1.234", "2.345", "3.456", "1,5"])


@pytest.mark.parametrize(("delimiter", "cell"), [(",", "1.5"), (";", "1,5")])
def test_first_decimal_after_several_batches_of_integers(tmp_path, delimiter, cell):
    rows = f"1000000{delimiter}1000000\n" * 300_000
    table = read(tmp_path, f"x{delimiter}y\n{rows}{cell}{delimiter}1\n")
    assert table.frame["x"].iloc[-2:].tolist() == [1_000_000, 1.5]


def test_a_late_stray_word_is_reported_with_its_row(tmp_path):
    with pytest.raises(UserError, match="row 300001, column 'x': 'oops'"):
        read(tmp_path, "x,y\n" + "1000000,1000000\n" * 300_000 + "oops,1\n")


def test_one_word_for_many_blanks_is_still_a_stray(tmp_path):
    with pytest.raises(UserError, match="'unknown' is not a number"):
        column_of(tmp_path, [*range(30), *["unknown"] * 40])


def test_codes_that_are_partly_numbers_become_categories_but_not_silently(tmp_path):
    table = read(tmp_path, "rooms,y\n" + "1,5\n2,6\n3+,7\n" * 9)
    assert list(table.frame["rooms"].cat.categories) == ["1", "2", "3+"]
    assert any("'rooms' is read as categories" in note for note in table.record.notes)
