import numpy as np

from tests.data.tables import column_of, read


def test_a_code_has_one_spelling(tmp_path):
    cells = ["5", "5.0", " 5 ", "05", "5e0", "1,500", "9007199254740993", "NaN"]
    found = column_of(tmp_path, cells, categories=["x"])
    assert found == [*["5"] * 5, "1500", "9007199254740993", np.nan]


def test_a_word_has_one_spelling(tmp_path):
    cells = ["café", "cafe\u0301", " café", "TRUE", "True", "-"]
    assert column_of(tmp_path, cells) == ["café"] * 3 + ["true"] * 2 + ["-"]


def test_letter_case_is_kept_apart_and_remarked_on(tmp_path):
    table = read(tmp_path, "grade,y\nA,1\na,2\nB,3\n")
    assert table.frame["grade"].tolist() == ["A", "a", "B"]
    assert table.record.notes == ["'grade' has both 'A' and 'a', as two categories."]


def test_a_column_that_is_blank_for_whole_batches(tmp_path):
    table = read(tmp_path, "fault,y\n" + ",1000000000000\n" * 300_000 + "late,2\n")
    assert table.frame["fault"].value_counts().to_dict() == {"late": 1}
