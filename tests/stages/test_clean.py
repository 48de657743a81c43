import pytest

from gradlab.errors import UserError
from gradlab.stages.clean import clean
from gradlab.stages.ingest import ingest
from tests.data.tables import saved, shipped_spec, spec_for

ROWS = "a,n,flag,y\n1,1,Yes,1\n2,2,no,-2\n3,,,3\n4,3,YES,\n" + "5,2,no,5\n" * 5


def cleaned(folder, **settings):
    spec = spec_for(saved(folder, ROWS), features=["a"], **settings)
    return clean(ingest(spec), spec)


@pytest.mark.parametrize(
    ("rule", "dropped"),
    [
        ({"column": "n", "drop_if": "blank"}, {3}),
        ({"column": "n", "drop_if": "below", "value": 2}, {1}),
        ({"column": "n", "drop_if": "above", "value": 2}, set()),
        ({"column": "n", "drop_if": "different", "value": 2}, {1}),
        ({"column": "y", "drop_if": "equal", "value": -2}, {2}),
        ({"column": "Flag", "drop_if": "equal", "value": "yes"}, {1}),
        ({"column": "flag", "drop_if": "equal", "value": True}, {1}),
        (None, set()),
    ],
)
def test_a_rule_drops_and_counts_what_no_earlier_rule_did(tmp_path, rule, dropped):
    table = cleaned(tmp_path, cleaning={"odd (ones)": rule})
    assert set(table.frame.index) == set(range(1, 10)) - dropped - {4}
    assert list(table.frame) == ["a", "y"]
    assert len(table.duplicates) == len(table.frame) == table.record.metrics["clean/rows"]
    assert table.record.metrics.get("clean/odd_ones_", 0) == len(dropped)
    assert table.record.metrics["clean/blank_target"] == 1
    assert "Dropped 1 row with a blank 'y'." in table.record.notes


def test_a_negative_log_target_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"'y' is negative in 1 row \(the first is row 2\)"):
        cleaned(tmp_path, log_target=True)


def test_too_few_rows_names_the_rule(tmp_path):
    with pytest.raises(UserError, match=r"Too few rows.*flags dropped 7"):
        cleaned(tmp_path, cleaning={"flags": {"column": "flag", "drop_if": "filled"}})


def test_the_study_s_counts(public_data):
    folder = public_data / "transactions"
    blank_zip = {"blank_zip": {"column": "zip", "drop_if": "blank"}}
    paper = shipped_spec("transactions", folder).cleaning | blank_zip
    plain, rich, study = (
        clean(ingest(spec), spec)
        for spec in (
            shipped_spec("transactions", folder),
            shipped_spec("transactions_rich", folder),
            shipped_spec("transactions", folder, cleaning=paper),
        )
    )
    names = ["ingest/rows", "clean/errors", "clean/fraud", "clean/refunds", "clean/rows"]
    assert [plain.record.metrics[name] for name in names] == [39_749, 151, 2, 2_053, 37_543]
    assert len(study.frame) == 33_021
    assert plain.frame.index.equals(rich.frame.index)
    assert plain.duplicates is rich.duplicates is None
    assert not plain.record.notes


@pytest.mark.parametrize(
    ("cells", "drop_if", "left"),
    [
        (["None", "NA", "", "Bad PIN"], "filled", [1, 2, 3]),
        (["NA", "EU", "", "None"], "blank", [1, 2, 4]),
        (["NA", "58523.0", "", "10115"], "blank", [2, 4]),
    ],
)
def test_what_rules_make_of_none_and_na(tmp_path, cells, drop_if, left):
    rows = "".join(f"{i % 4 + 1},{cell},1\n" for i, cell in enumerate(cells * 5))
    rules = {"rule": {"column": "x", "drop_if": drop_if}}
    spec = spec_for(saved(tmp_path, "a,x,y\n" + rows), features=["a"], cleaning=rules)
    assert clean(ingest(spec), spec).frame["a"].tolist() == left * 5
