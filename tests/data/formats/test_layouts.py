"""Tables with more around them than names and rows."""

import io
import tempfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gradlab.data.scoring import append_predictions, read_row
from gradlab.errors import UserError
from tests.data.formats.test_files import BODY, CLEAN, FORMS, HEADER, HOUSES, ROWS
from tests.data.tables import assert_same_values, houses, read, saved


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def as_workbook(text, merged=(), hidden=None):
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append([number_or(cell) for cell in line.split(",")])
    for cells in merged:
        book.active.merge_cells(cells)
    if hidden:
        sheet = book.create_sheet("old")
        sheet.sheet_state = hidden
        for row in [list(HOUSES), *[["Bern", 1, 2, 3]] * 50]:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def number_or(cell):
    try:
        return float(cell)
    except ValueError:
        return cell or None


def summary(label, rows=HOUSES, how="sum"):
    return ",".join([label, *map(str, rows.iloc[:, 1:].agg(how).round(2))]) + "\n"


def in_groups(size, before=lambda rows: "", after=lambda rows: ""):
    groups = (slice(start, start + size) for start in range(0, 30, size))
    return "".join(before(HOUSES[at]) + "".join(ROWS[at]) + after(HOUSES[at]) for at in groups)


def padded(text):
    most = max(line.count(",") for line in text.splitlines())
    return "".join(line + "," * (most - line.count(",")) + "\n" for line in text.splitlines())


def nested(rows):
    ends_half = rows.index[-1] in (14, 29)
    half = HOUSES[: rows.index[-1] + 1][-15:]
    return summary("Subtotal", rows) + (summary("Half total", half) if ends_half else "")


SEMICOLONS = FORMS["decimal commas"]
LAYOUTS = {
    "descriptions": HEADER + "Where is it?,How big is it?,How many?,What did it cost?\n" + BODY,
    "survey": HEADER + 'Place,Size,Rooms,Cost\n"{""Id"":1}",{Id:2},{Id:3},{Id:4}\n' + BODY,
    "logger": "TOA5,site,CR1000,1234,OS 3,cpu:x,99,Hourly\n"
    + HEADER
    + ",m,n,EUR\n,Avg,Smp,Tot\n"
    + BODY,
    "units after a gap": HEADER + "\n,sq m,count,EUR\n\n" + BODY,
    "groups above": "Place,Building,,Sale\n" + CLEAN,
    "footnotes": CLEAN + "\nSource: land registry, 2024\n* provisional\n",
    "footnote without a gap": CLEAN + "Prices are in euros of the day",
    "padded footnotes": CLEAN + ",,,\nNotes,,,\n1) estimated,see text,,\n",
    "footnote as wide as the table": CLEAN + "Source: registry, 2023, 2024, own work\n",
    "row count": CLEAN + "(30 rows)\n",
    "total, then a footnote": CLEAN + summary("TOTAL:") + "\nConfidential\n",
    "total on top": HEADER + summary("All towns") + BODY,
    "average": CLEAN + summary("Average", how="mean"),
    "statistics": CLEAN + "".join(summary(how, how=how) for how in ("min", "mean", "std", "sum")),
    "unlabelled total": CLEAN + summary(""),
    "subtotals above": HEADER + in_groups(10, before=lambda rows: summary("Total north", rows)),
    "nested subtotals": HEADER + in_groups(5, after=nested) + summary("Gesamtergebnis"),
    "subtotals of one row": HEADER + in_groups(1, after=lambda rows: summary("x Total", rows)),
    "group averages": HEADER + in_groups(6, after=lambda rows: summary("x Avg", rows, "mean")),
    "padded semicolons": padded(SEMICOLONS) + ",,\n" * 9,
    "padded empty columns": padded(SEMICOLONS.replace("\n", ";;\n") + ";;;;;\n" * 3),
    "spaces and tabs": "".join(
        line.replace(" ", "\t", i % 3).replace("São\tPaulo", "São Paulo") + "\n"
        for i, line in enumerate(FORMS["single spaces"].splitlines())
    ),
    "row names": HEADER + HOUSES.rename("house {}".format).to_csv(header=False),
    "zip": zipped(**{"data/a.csv": CLEAN, "README.txt": "x", "__MACOSX/data/._a.csv": "x"}),
    "zipped workbook": zipped(**{"a.xlsx": FORMS["excel"]}),
    "hidden sheet": as_workbook(CLEAN, hidden="hidden"),
    "very hidden sheet": as_workbook(CLEAN, hidden="veryHidden"),
    "workbook with everything": as_workbook(
        f"Prices\n\n,Building,,\n{HEADER},sq m,count,EUR\n{BODY}{summary('Total')}\nAs of today\n",
        merged=["A1:D1", "B3:D3", "A38:D38"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_table_in_training_and_after(tmp_path, layout):
    assert_same_values(read(tmp_path, LAYOUTS[layout]).frame, HOUSES)
    recipe, path = read(tmp_path, CLEAN).recipe, saved(tmp_path, LAYOUTS[layout])
    append_predictions(recipe, path, tmp_path / "out.csv", lambda rows: {"y": rows.target})
    assert pd.read_csv(tmp_path / "out.csv")["y"].tolist() == HOUSES["price"].tolist()


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("town,size,size,price\n,sq m,rooms,EUR\n", ["town", "size sq m", "size rooms", "price"]),
        (",a,a,b\n,x,y,x\ntown,,,\n", ["town", "a x", "a y", "b"]),
        (",old,,new\ntown,size,price,price\n", ["town", "size", "price old", "price new"]),
    ],
)
def test_names_that_repeat_are_completed_from_the_other_rows(tmp_path, header, names):
    assert list(read(tmp_path, header + BODY).frame) == names


@pytest.mark.parametrize("row", ["Bern,,,", "Bern,NA,?,NA", "Zürich,2.5 p,3 e,7 p"])
def test_a_row_with_few_figures_at_either_end_is_data(tmp_path, row):
    assert len(read(tmp_path, f"{HEADER}{row}\n{BODY}{row.replace('Bern', 'Ulm')}\n").frame) == 32


def test_one_stray_word_does_not_make_a_row_part_of_the_header(tmp_path):
    with pytest.raises(UserError, match="row 1, column 'a': 'big'"):
        read(tmp_path, "a,y\nbig,5\n" + "1,2\n" * 9)


def test_a_long_name_on_a_row_that_is_cut_short_is_no_footnote(tmp_path):
    with pytest.raises(UserError, match="cut short"):
        read(tmp_path, CLEAN.replace("Zürich", "a town by a lake") + "a town on a hill,3")


def test_what_needed_a_setting_in_training_needs_none_afterwards(tmp_path):
    header = "town,y\ntext,kg\n"
    content = header + "".join(f"{town},{i}\n" for i, town in enumerate(HOUSES["town"]))
    with pytest.raises(UserError, match=r"row 1.*'kg'.*dataset\.header=2"):
        read(tmp_path, content)
    recipe = read(tmp_path, content, header=2).recipe
    for rows in (header + "Bern,\n", "town\nBern\n"):
        assert read_row(recipe, saved(tmp_path, rows), 1).features["town"].tolist() == ["Bern"]

    content = "a;b,c;d,y\n" + "1;2,3;4,5\n2;1,4;3,6\n"
    with pytest.raises(UserError, match=r"no column 'y'.*semicolon-separated; dataset\.delimiter"):
        read(tmp_path, content, target="y")
    recipe = read(tmp_path, content, target="y", delimiter="comma").recipe
    assert read_row(recipe, tmp_path / "table.csv", 2).target.tolist() == [6]


def test_plain_rows_with_the_labels_of_totals_stay(tmp_path):
    rng = np.random.default_rng(0)
    for rows in [8, 12, 20, 50, 400] * 8:
        labels = rng.choice(["Average", "Total", "All", "Mean Street", "Good", ""], rows)
        frame = pd.DataFrame({"kind": labels, "rooms": rng.integers(0, 4, rows), "year": 2024})
        frame["y"] = rng.lognormal(6, 1, rows).round()
        assert len(read(tmp_path, frame.to_csv(index=False)).frame) == rows


def test_a_total_is_found_beside_a_shop_of_that_name(tmp_path):
    frame = HOUSES.replace({"town": {"Zürich": "Total Wine"}})
    assert_same_values(read(tmp_path, frame.to_csv(index=False) + summary("Total")).frame, frame)
    notes = read(tmp_path, CLEAN + "Total,1.5,2,3000\n").record.notes
    assert "not the sum of the rows beside it" in notes[0]


def test_totals_and_footnotes_of_a_table_of_many_batches(tmp_path):
    group = houses(1000).assign(town="x" * 100)
    block = group.to_csv(index=False, header=False) + summary("x Total", group)
    whole = pd.concat([group] * 80)
    end = summary("Total", whole) + summary("Average", whole, "mean") + "\nSource: us\n"
    assert len(read(tmp_path, HEADER + block * 80 + end).frame) == len(whole)


def test_a_comma_that_splits_a_number_far_down_is_noticed(tmp_path):
    with pytest.raises(UserError, match="values under no name, such as 7"):
        read(tmp_path, "a,y,\n" + "1,2,\n" * 500 + "1,5,7\n")


def test_a_hidden_sheet_is_read_if_it_is_named(tmp_path):
    table = read(tmp_path, LAYOUTS["hidden sheet"], sheet="old")
    assert len(table.frame) == 50
    assert read_row(table.recipe, tmp_path / "table.csv", 50).target.tolist() == [3]


def test_a_zip_must_hold_one_table_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(UserError, match=r"holds 2 files \(a, b\)"):
        read(tmp_path, zipped(a=CLEAN, b=CLEAN))
    with pytest.raises(UserError, match="cut short"):
        read(tmp_path, LAYOUTS["zip"][:-40])
    read(tmp_path, LAYOUTS["zip"])
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
