"""saved/ holds small made-up files, each in a form that people have reported."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gradlab.data.recipe import Recipe
from gradlab.data.scoring import append_predictions
from gradlab.errors import UserError
from gradlab.stages.ingest import ingest
from tests.data.tables import assert_same_values, spec_for

SAVED = Path(__file__).parent / "saved"
TARGETS = {"three-header-rows.csv": "Close", "spaces-and-tab.data": 0}
REFUSED = "unnamed-columns.csv"


def table_of(name, keep=(), **settings):
    return ingest(spec_for(SAVED / name, target=TARGETS.get(name, -1), **settings), keep)


@pytest.mark.parametrize("name", sorted({path.name for path in SAVED.iterdir()} - {REFUSED}))
def test_prediction_reads_each_as_training_did(name, tmp_path):
    table, batches = table_of(name), []
    recipe = Recipe.from_files(table.recipe.to_files())
    rows = append_predictions(
        recipe, SAVED / name, tmp_path / "out.csv", lambda rows: batches.append(rows) or {}
    )
    assert rows == len(table.frame) in (30, 60)
    assert_same_values(batches[0].features, table.frame[table.features])
    np.testing.assert_array_equal(batches[0].target, table.frame[table.target])


@pytest.mark.parametrize(
    ("name", "column", "first_values"),
    [
        ("none-is-a-level.csv", "veneer", ["None", "Brick"]),
        ("merged-labels.xlsx", "site", ["north"] * 10 + ["south"] * 10 + ["east"] * 10),
        ("mixed-durations.csv", "finish", pytest.approx([4084 / 3600, 3206 / 3600])),
        ("two-digit-years.csv", "date_of_birth.year", [1945, 1947]),
        ("compact-dates.csv", "date.day", [2, 29]),
        ("units-in-cells.csv", "engine", [1200, 1700]),
        ("flagged-numbers.tsv", "2021", [8.1, 2.5, 3.7, 13.5, 3.2, 2.4]),
        ("one-table.csv.zip", "area", list(pd.read_csv(SAVED / "one-table.csv.zip")["area"])),
        ("row-names.txt", "weight", [2.1, 5.0]),
        ("three-header-rows.csv", "High", [60.05, 64.31]),
        ("spaces-and-tab.data", "column_5", ["gamma", "alpha one"]),
    ],
)
def test_values(name, column, first_values):
    count = len(getattr(first_values, "expected", first_values))
    assert table_of(name).frame[column].tolist()[:count] == first_values


def test_row_names_are_no_feature():
    assert table_of("row-names.txt").features == ["weight", "site"]


def test_totals_are_noted_and_can_be_kept():
    assert "Left out 4 rows of totals" in table_of("subtotals.xlsx").record.notes[0]
    assert len(table_of("subtotals.xlsx", keep_totals=True).frame) == 34


def test_a_stand_in_is_noted_and_the_advice_works():
    [note] = table_of("stand-in-for-blank.csv").record.notes
    assert "no2, benzene" in note
    assert "dataset.blanks=[-200]" in note
    table = table_of("stand-in-for-blank.csv", blanks=[-200])
    typed = pd.read_csv(SAVED / "stand-in-for-blank.csv", dtype=float)
    assert_same_values(table.frame, typed.replace(-200, np.nan))
    assert_same_values(table.recipe.apply(typed).features, table.frame[table.features])


def test_values_under_no_name_are_refused_unless_the_header_is_vouched_for():
    with pytest.raises(UserError, match=r"values under no name.*dataset\.header=true"):
        table_of(REFUSED)
    assert table_of(REFUSED, header=True).frame.shape == (30, 5)
