import gzip
import io

import pandas as pd
import pytest

from gradlab.errors import UserError
from gradlab.stages.ingest import ingest
from tests.data.tables import assert_same_values, houses, read, saved, spec_for

HOUSES = houses()
CLEAN = HOUSES.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)


def with_line(line):
    return "".join([HEADER, *ROWS[:4], line, *ROWS[4:]])


def workbook(**sheets):
    with pd.ExcelWriter(content := io.BytesIO()) as writer:
        for name, (frame, offset) in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=offset, startcol=offset)
    return content.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": HOUSES.to_csv(index=False, sep="\t"),
    "pipes": HOUSES.to_csv(index=False, sep="|"),
    "decimal commas": HOUSES.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": HOUSES.to_csv(index=False, decimal=","),
    "all quoted": HOUSES.to_csv(index=False, quoting=1),
    "spaces before quotes": HOUSES.to_csv(index=False, quoting=1).replace(",", ", "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "single spaces": HOUSES.to_csv(index=False, sep=" ", na_rep="NA"),
    "right-aligned": HOUSES.to_string(index=False),
    "left-aligned": "".join(
        "".join(f"{cell or '?':<12}" for cell in line.split(",")) + "\n"
        for line in CLEAN.splitlines()
    ),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "excel's unicode text": HOUSES.to_csv(index=False, sep="\t", lineterminator="\r\n").encode(
        "utf-16"
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped latin-1": gzip.compress(CLEAN.encode("latin-1")),
    "title": "House prices, 2024\n\n" + CLEAN,
    "padded title": "House prices,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "comments": '# from "the, survey\n# a, b, c, d\n' + with_line("# checked\n# a, b, c, d\n"),
    "units": HEADER + "-,(m²),[1],($)\n" + BODY,
    "empty rows": with_line("\n  \n,,,\n") + ",,,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty column in rows only": HEADER + BODY.replace("\n", ",\n"),
    "totals": CLEAN + f"Total,,{HOUSES.rooms.sum()},{HOUSES.price.sum()}\n",
    "pandas index": HOUSES.to_csv(),
    "parquet": HOUSES.astype({"town": "category"}).to_parquet(),
    "json lines": HOUSES.to_json(orient="records", lines=True),
    "json list": HOUSES.to_json(orient="records", indent=1),
    "excel": workbook(notes=(pd.DataFrame({"about": ["prices"]}), 0), data=(HOUSES, 2)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(tmp_path, form):
    assert_same_values(read(tmp_path, FORMS[form]).frame, HOUSES)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["café", "naïve"]),
        ("cp1252", ["5 €", "Ørsted – Å"]),
        ("cp1252", ["España", "crème"]),
        ("cp1251", ["Москва", "Новосибирск"]),
        ("cp932", ["とうきょう", "オオサカ"]),
    ],
)
def test_code_pages(tmp_path, encoding, words):
    content = "city,y\n" + "".join(f"{word} x,{i}\n" for i, word in enumerate(words * 5))
    named = {} if encoding == "cp1252" else {"encoding": encoding}
    table = read(tmp_path, content.encode(encoding), **named)
    assert table.frame["city"].tolist() == [f"{word} x" for word in words * 5]
    assert any("Windows-1252" in note for note in table.record.notes) == (not named)


def test_first_accent_far_down_the_file(tmp_path):
    content = "town,y\n" + "Bern,1\n" * 200_000 + "Zürich,2\n"
    assert read(tmp_path, content.encode("latin-1")).frame["town"].iloc[-1] == "Zürich"


def test_spaces_with_remarks_and_a_late_quote(tmp_path):
    rows = "1000000000   2000000000\n" * 200_000
    frame = read(tmp_path, f'# 1\n{rows}# 2\n\n"3"  4\n').frame
    assert (len(frame), frame.iloc[-1].tolist()) == (200_001, [3, 4])


@pytest.mark.parametrize("top", ["", "# made by hand\n", "Survey\n\n"])
@pytest.mark.parametrize("separator", [{"sep": ","}, {"sep": ";", "decimal": ","}])
def test_no_header(tmp_path, top, separator):
    table = read(tmp_path, top + HOUSES.to_csv(index=False, header=False, **separator))
    assert_same_values(table.frame, HOUSES.set_axis([f"column_{i}" for i in range(1, 5)], axis=1))


def test_no_header_and_a_first_row_of_mostly_blanks(tmp_path):
    assert len(read(tmp_path, ",,,7\n" + BODY).frame) == len(HOUSES) + 1


@pytest.mark.parametrize(
    "names",
    [["town", "2022", "2023", "2024"], ["town", "400", "410", "y"], ["# of", "a", "b", "c"]],
)
def test_names_that_do_not_look_like_names(tmp_path, names):
    assert list(read(tmp_path, ",".join(names) + "\n" + BODY).frame) == names


def test_values_with_line_breaks_quotes_and_hashes(tmp_path):
    frame = HOUSES.assign(town=["#1", 'a "b", c', "two\nlines"] * 10).rename(
        columns={"rooms": "a\nb"}
    )
    assert_same_values(
        read(tmp_path, frame.to_csv(index=False)).frame, frame.rename(columns={"a\nb": "a b"})
    )


def test_a_last_row_called_total_stays_unless_it_adds_up(tmp_path):
    assert len(read(tmp_path, CLEAN + "Total,1.5,2,3000\n").frame) == len(HOUSES) + 1


@pytest.mark.parametrize("name", ["data[1].csv", "größe (1).csv", "it's *.CSV", "table.csv.gz"])
def test_any_file_name(tmp_path, name):
    saved(tmp_path, "a,b\n1,2\n", "data1.csv")
    assert_same_values(ingest(spec_for(saved(tmp_path, CLEAN, name))).frame, HOUSES)


def test_settings_overrule_what_is_worked_out(tmp_path):
    content = "9 9 9\n1;2\n3;4\n5;6\n"
    frame = read(tmp_path, content, skip_rows=1, header=True, delimiter="semicolon").frame
    assert frame.to_dict("list") == {"1": [3, 5], "2": [4, 6]}
    book = workbook(long=(HOUSES, 0), short=(HOUSES[:9], 0))
    assert [len(read(tmp_path, book, sheet=s).frame) for s in (None, "short", 1)] == [30, 9, 9]
    with pytest.raises(UserError, match="Did you mean 'short'"):
        read(tmp_path, book, sheet="shrt")


FAULTS = {
    "empty": ("", "is empty"),
    "blank lines": ("\n \n", "is empty"),
    "header only": (HEADER, "has no rows"),
    "short row": (with_line("Bern,1\n"), "line 6 has 2 fields, not 4"),
    "long row": (with_line("Bern,1,2,3,4\n"), "line 6 has 5 fields, not 4"),
    "short first row": (HEADER + "Bern,1\n" + BODY, "line 2 has 2 fields, not 4"),
    "cut in the last row": (CLEAN + "Ber", "cut short.*line 32"),
    "short header": ("a,b,c\n" + BODY, "3 names over rows of 4"),
    "open quote": (with_line('Bern,1,2,"3\n'), "quote|row 5"),
    "duplicate names": ("a,b,a,c\n" + BODY, "2 columns named 'a'"),
    "text target": (HOUSES.iloc[:, ::-1].to_csv(index=False), "target must be numeric"),
    "stray word": (with_line("Bern,big,1,2\n"), "row 5, column 'größe': 'big' is not a number"),
    "stray word, no header": ("Bern,big,9,2\n" + BODY, "row 1, column 'column_2'"),
    "infinity": (with_line("Bern,inf,1,2\n"), "row 5, column 'größe'"),
    "cut gzip": (FORMS["gzip"][:-30], "cut short"),
    "cut parquet": (FORMS["parquet"][:-30], "cut short"),
    "cut excel": (FORMS["excel"][:-300], "Excel"),
    "cut json": (FORMS["json lines"][:-9], "line 30: the JSON is cut short"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not text"),
    "too wide": (("1," * 10_000 + "1\n") * 3, "10,001 columns; the limit is 10,000"),
    "target alone": ("y\n1\n2\n", "no column to predict 'y' from"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_in_one_line(tmp_path, fault):
    content, message = FAULTS[fault]
    with pytest.raises(UserError, match=message) as refusal:
        read(tmp_path, content)
    assert "\n" not in str(refusal.value)


def test_an_open_quote_in_a_column_that_is_not_used_loses_no_rows(tmp_path):
    content = "a,y,note\n" + "1,2,x\n" * 300 + '1,2,"x\n' + "1,2,x\n" * 9
    with pytest.raises(UserError, match="quote"):
        read(tmp_path, content, target="y", features=["a"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("tables/housing.csv", {}),
        ("tables/winequality-red.csv", {"sep": ";"}),
        ("tables/student-por.csv", {"sep": ";"}),
        ("tables/abalone.data", {"header": None}),
        ("boosting-demo/synthetic_train_200.txt", {"header": None}),
    ],
)
def test_public_tables_equal_what_pandas_reads(public_data, name, options):
    expected = pd.read_csv(public_data / name, **options)
    frame = ingest(
        spec_for(
            public_data / name,
            target=expected.columns.get_loc(expected.select_dtypes("number").columns[-1]),
        )
    ).frame
    if "header" in options:
        expected.columns = frame.columns
    assert_same_values(frame[expected.columns], expected)


def test_old_excel(public_data):
    table = ingest(spec_for(public_data / "tables/Concrete_Data.xls"))
    assert table.target == "Concrete compressive strength(MPa, megapascals)"
    assert table.frame.shape == (1030, 9)
    assert table.frame[table.target].mean() == pytest.approx(35.82, abs=0.005)
