import io

import numpy as np
import pandas as pd
import pytest

from gradlab.data import expressions
from gradlab.data.recipe import Recipe
from gradlab.errors import UserError
from gradlab.stages.clean import clean
from gradlab.stages.ingest import ingest
from tests.data.tables import assert_same_values, read, saved, spec_for

LOANS = """debt,Yearly Income,town,start,end,y
7,2,Bern,2024-01-01,2024-03-01 12:00,1
2000000000,3,Ulm,2023-12-24,2024-01-01 00:00,2
5,0,,2024-02-29,,3
,8,Bern,2020-06-01,2020-05-31 00:00,4
1,8,Ulm,2021-01-01,2021-01-02 00:00,5
0,1,Ulm,2022-01-01,2022-01-09 00:00,6
"""
RAW = pd.read_csv(io.StringIO(LOANS))
DEBT, INCOME = RAW["debt"], RAW["Yearly Income"]
START, END = pd.to_datetime(RAW["start"]), pd.to_datetime(RAW["end"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("debt / yearly_income", DEBT / INCOME.replace(0, np.nan)),
        ('debt * `Yearly Income` --"Yearly Income"', DEBT * INCOME + INCOME),
        ("debt * (1 / 2) + 1.0 / 3", DEBT / 2 + 1 / 3),
        ("LOG(debt) + pow(debt, -1)", np.log(DEBT.replace(0, np.nan)) + 1 / DEBT),
        ("debt >= 5", [1, 1, 1, np.nan, 0, 0]),
        ("if(town in ('Bern', 'x''y') and debt is not null, debt, -1)", [7, *[-1] * 5]),
        ("case when debt > 4 then 'high' else town end", [*["high"] * 3, "Bern", "Ulm", "Ulm"]),
        ("end - start", (END - START) / pd.Timedelta(days=1)),
        ("(date '2025-01-01' - start) / 365", (pd.Timestamp("2025") - START).dt.days / 365),
        ("start.year + start.month / 12", START.dt.year + START.dt.month / 12),
    ],
)
def test_an_expression_in_training_and_for_each_row_alone(tmp_path, monkeypatch, text, expected):
    monkeypatch.setattr(expressions, "_CHUNK_ROWS", 4)
    table = read(tmp_path, LOANS, features=[], derive={"new": text})
    assert table.frame["new"].tolist() == pytest.approx(list(expected), nan_ok=True)
    recipe = Recipe.from_files(table.recipe.to_files())
    rows = [recipe.apply(RAW[recipe.inputs][i : i + 1]).features for i in range(len(RAW))]
    assert_same_values(pd.concat(rows), table.frame[["new"]])
    assert recipe.apply(RAW[:0]).features.shape == (0, 1)


def test_joined_and_earlier_derived_columns_serve_in_every_role(tmp_path):
    saved(tmp_path, "name,people\nBern,4\nUlm,2\n", "towns.csv")
    spec = spec_for(
        saved(tmp_path, LOANS),
        joins={"towns": {"file": "towns.csv", "column": "town", "key": "name"}},
        derive={
            "share": "yearly_income / people",
            "band": "floor(share)",
            "years": "coalesce(people, 1) / 2",
            "odd": "y / yearly_income",
            "off": None,
        },
        features=["debt"],
        categories=["Band"],
        exposure="years",
        drop=["odd", "share"],
        cleaning={"odd": {"column": "odd", "drop_if": "above", "value": 5}},
    )
    table = clean(ingest(spec), spec)
    assert table.features == ["debt", "band"]
    assert table.frame["band"].tolist() == ["0", "1", np.nan, "2", "4"]
    assert any("'band' is blank in 1 row" in note for note in table.record.notes)
    rows = Recipe.from_files(table.recipe.to_files()).apply(RAW[:5].drop(columns="y"))
    assert_same_values(rows.features, table.frame[table.features])
    assert rows.exposure.tolist() == table.frame["years"].tolist() == [2, 1, 0.5, 2, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dept / 2", r"no column 'dept' \(for dataset.derive.new\). Did you mean 'debt'"),
        ('debt > "high"', "no column 'high' .* Text goes in 'single quotes'"),
        ("debt /", "not a whole expression"),
        ("Yearly Income / 2", "double quotes"),
        ("sqr(debt)", "Did you mean 'sqrt'"),
        ("debt ** 2", r"Write pow\(x, y\)"),
        ("town = 'Bern", "Check its quotes"),
        ("town * 2", "'town' holds text"),
        ("start > '2024-01-01'", "'start' holds dates"),
        ("start > date '31/01/2024'", "Write it as 2024-01-31"),
        ("2020 - 2019", "uses no column"),
        ("new + 1", "no column 'new'"),
        ("y / debt", "uses the target"),
        ("debt - avg(debt)", "not among the functions of one row"),
        ("lag(debt) over (order by start)", "not among the functions of one row"),
        ("debt in (select a from read_csv('table.csv'))", "not among the functions of one row"),
        ("debt in (select a from 'table.csv')", "not a whole expression"),
        ("(" * 900 + "debt" + ")" * 900, "not a whole expression"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_gets_one_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message) as refusal:
        read(tmp_path, LOANS, derive={"new": text})
    assert "\n" not in str(refusal.value)


def test_a_derived_column_needs_a_name_of_its_own_and_is_no_target(tmp_path):
    with pytest.raises(UserError, match="a column 'debt' already"):
        read(tmp_path, LOANS, derive={"debt": "debt + 1"})
    with pytest.raises(UserError, match="'new' is derived"):
        read(tmp_path, LOANS, derive={"new": "ln(y)"}, target="new")
