"""Units, flags, durations, short years and stand-ins: what it takes a whole column to tell."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from gradlab.errors import UserError
from tests.data.tables import column_of, read
from tests.data.values.test_dates import moments_of


def table_of(folder, cells, **settings):
    frame = pd.DataFrame({"x": cells, "y": np.arange(len(cells))})
    return read(folder, frame.to_csv(index=False), **settings)


def later(table, *cells):
    return table.recipe.apply(pd.DataFrame({"x": cells})).features.iloc[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,200 CC", "900cc", "CC", "1100", "1300 CC"], [1200, 900, np.nan, 1100, 1300]),
        (["1,5 m²", "20,25 m²"], [1.5, 20.25]),
        (["-3.5°C", "12 °C"], [-3.5, 12]),
        (["1 bed", "2 beds"], [1, 2]),
        (["5.1 l/100km", "7 l/100km"], [5.1, 7]),
        (["90 min", "45 min"], [90, 45]),
        (
            ["7.2 p", "1*", ": c", "3", "4", "5.5", "6 (e)", "8", "9"],
            [7.2, 1, np.nan, 3, 4, 5.5, 6, 8, 9],
        ),
        (
            ["1h 30m", "45m", "2 hours, 15 minutes", "1h06", "90 s", "0"],
            [1.5, 0.75, 2.25, 1.1, 0.025, 0],
        ),
        (["PT1H30M", "P1DT6H", "PT90S"], [1.5, 30, 0.025]),
        (
            ["1 day, 2:30:00", "0 days 00:45:00", "-1 days +23:00:00", "1.02:00:00"],
            [26.5, 0.75, -1, 26],
        ),
        (["1:30:00", "45:00", "3:00", "120:00:00"], [1.5, 0.75, 0.05, 120]),
        (["3:00", "1:30:00"], [0.05, 1.5]),
        (["53:30", "1:03.0"], [53.5, 1.05]),
        (["14:30", "14:30:00", "2:30 PM"], [14.5] * 3),
        (["18.00.00", "06.30.00"], [18, 6.5]),
    ],
)
def test_a_column_and_then_each_value_alone(tmp_path, cells, numbers):
    table = table_of(tmp_path, cells)
    np.testing.assert_allclose(table.frame["x"], numbers)
    np.testing.assert_allclose([later(table, cell)[0] for cell in cells], numbers)


@pytest.mark.parametrize(
    "cells",
    [["2A", "3A", "1A"], ["950", "1.2k", "3k"], ["1st", "2nd", "4th"], ["1 b", "2 c", "3 e"]],
)
def test_codes_and_scaled_numbers_do_not_lose_their_letters(tmp_path, cells):
    assert column_of(tmp_path, cells) == cells


@pytest.mark.parametrize("repeats", [1, 30])
def test_mixed_units_get_a_note_and_a_setting(tmp_path, repeats):
    cells = [f"{i}.5 kmpl" for i in range(40)] + ["26.1 km/kg"]
    notes = table_of(tmp_path, cells * repeats, features=["x"]).record.notes
    assert "'26.1 km/kg'. dataset.suffixes" in notes[-1]
    table = table_of(tmp_path, cells, suffixes=["kmpl", "km/kg"])
    assert (table.frame["x"].iloc[-1], later(table, "3 km/kg")) == (26.1, [3])


@pytest.mark.parametrize("spelling", ["<{}", "{}-99", "ca. {}", "{} g"])
def test_numbers_that_are_left_out_as_text_get_a_note_too(tmp_path, spelling):
    rows = "".join(f"{spelling.format(i) if i % 4 else f'{i} kg'},{i % 2},1\n" for i in range(300))
    assert any("'x' looks like numbers" in n for n in read(tmp_path, "x,a,y\n" + rows).record.notes)


def test_another_unit_is_never_taken_for_the_one_of_training(tmp_path):
    for cells in (["90 min", "45 min"], ["90", "45"]):
        with pytest.raises(UserError, match="'2 h' is not a number"):
            later(table_of(tmp_path, cells), "2 h")
    with pytest.raises(UserError, match="'30 s' is not a number"):
        later(table_of(tmp_path, ["90 min", "45 min"]), "30 s")


def test_a_target_may_have_a_unit_and_be_unknown(tmp_path):
    recipe = read(tmp_path, "x,y\n5,3 kg\n2,4 kg\n").recipe
    rows = recipe.apply(pd.DataFrame({"x": 1, "y": ["7 kg", "TBD"]}))
    np.testing.assert_array_equal(rows.target, [7, np.nan])


def test_the_slowest_runner_in_the_last_batch_settles_the_style(tmp_path):
    table = read(tmp_path, "x,y\n" + f"20:00,{'1' * 15}\n" * 250_000 + "1:00:00,1\n")
    assert table.frame["x"].iloc[[0, -1]].tolist() == pytest.approx([1 / 3, 1])


@pytest.mark.parametrize(
    "spelling",
    ["%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M", "%Y%m%d %H:%M:%S", "%Y%m%d_%H%M%S", "%Y%m%d%H%M%S"],
)
def test_compact_dates(tmp_path, spelling):
    moments = pd.date_range("2023-12-02 00:30", periods=9, freq="61h")
    assert moments_of(tmp_path, moments.strftime(spelling)) == moments.tolist()


def test_days_of_eight_digits_need_no_telling_name(tmp_path):
    days = pd.date_range("2023-12-02", periods=9, freq="40D")
    assert table_of(tmp_path, days.strftime("%Y%m%d")).frame["x.month"].tolist() == list(days.month)


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%d-%b-%y", "%b %d, %y", "%y-%m-%d"])
@pytest.mark.parametrize(("first", "last"), [(-95, -20), (-5, 0), (-2, 8), (-60, -45)])
def test_years_of_two_digits(tmp_path, spelling, first, last):
    start, end = (f"{date.today().year + years}-01-01" for years in (first, last))
    days = pd.date_range(start, end, freq="11D")
    table = table_of(tmp_path, days.strftime(spelling), features=["x.year"])
    assert table.frame["x.year"].tolist() == list(days.year)
    assert later(table, days[0].strftime(spelling)) == [days[0].year]


def test_settings_overrule_the_century_and_the_order(tmp_path):
    found = moments_of(tmp_path, ["24-01-15", "25-01-15"], year_first=True, latest_year=1999)
    assert found[0] == pd.Timestamp("1924-01-15")


@pytest.mark.parametrize(
    ("values", "extreme", "is_noted"),
    [
        (range(1, 6), 99, True),
        (range(900, 1100), -999, True),
        (range(650, 2000), -200, True),
        (np.linspace(0, 30, 99), 9999.9, True),
        (range(100), 99, False),
        (range(30), -1, False),
        (range(1950, 2020), 0, False),
        (range(100, 500), 501, False),
    ],
)
def test_what_counts_as_a_stand_in(tmp_path, values, extreme, is_noted):
    notes = table_of(tmp_path, [*values, *[extreme] * 5], features=["x"]).record.notes
    assert any(f"dataset.blanks=[{extreme}]" in note for note in notes) == is_noted
