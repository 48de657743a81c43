import errno
import os

import numpy as np
import pandas as pd
import pytest

from gradlab.data.scoring import append_predictions, read_row
from gradlab.errors import UserError
from tests.data.formats.test_files import CLEAN, FORMS, HOUSES
from tests.data.tables import assert_same_values, read, saved


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return read(tmp_path_factory.mktemp("training"), CLEAN).recipe


def formula(features):
    return features["größe"].fillna(0) + features["rooms"] * (features["town"] == "Zürich")


def predict(rows):
    return {"prediction": formula(rows.features).to_numpy()}


def predicted(recipe, folder, content, name="out.csv", with_model=predict, keep=None):
    rows = append_predictions(recipe, saved(folder, content), folder / name, with_model, keep)
    if name.endswith(".csv"):
        written = pd.read_csv(folder / name)
    else:
        written = pd.read_parquet(folder / name)
    assert rows == len(written)
    return written


@pytest.mark.parametrize("form", FORMS)
def test_every_form_that_training_reads(recipe, tmp_path, form):
    written = predicted(recipe, tmp_path, FORMS[form])
    assert written["prediction"].tolist() == formula(HOUSES).tolist()


@pytest.mark.parametrize("form", ["clean", "parquet", "json lines", "excel"])
@pytest.mark.parametrize("name", ["out.csv", "new/out.parquet"])
def test_the_input_comes_back_whole(recipe, tmp_path, form, name):
    written = predicted(recipe, tmp_path, FORMS[form], name)
    assert_same_values(written.drop(columns="prediction"), HOUSES)


def test_the_target_is_passed_on_if_it_is_there(recipe, tmp_path):
    def echo(rows):
        return {"prediction": [-1] if rows.target is None else rows.target}

    for content, expected in [
        ("rooms,größe,town,Price\n1,2,a,$5\n1,2,a,\n", [5, np.nan]),
        ("rooms,größe,town\n1,,\n", [-1]),
    ]:
        written = predicted(recipe, tmp_path, content, with_model=echo)
        np.testing.assert_array_equal(written["prediction"], expected)


def test_many_batches_keep_their_order(recipe, tmp_path):
    rows = "".join(f"{i},{'x' * 200},1,Bern\n" for i in range(50_000))
    sizes = []

    def counting(rows):
        sizes.append(len(rows.features))
        return predict(rows)

    written = predicted(recipe, tmp_path, "größe,pad,rooms,town\n" + rows, with_model=counting)
    assert len(sizes) > 2
    assert written["prediction"].tolist() == written["größe"].tolist() == list(range(50_000))
    assert read_row(recipe, tmp_path / "table.csv", 45_000).features["größe"].tolist() == [44_999]
    with pytest.raises(UserError, match="from 1 to 50,000"):
        read_row(recipe, tmp_path / "table.csv", 0)


def test_a_blank_in_a_file_of_one_column_is_a_row(tmp_path):
    recipe = read(tmp_path, CLEAN, features=["größe"]).recipe
    content = HOUSES[["größe"]].to_csv(index=False)
    written = predicted(
        recipe, tmp_path, content, with_model=lambda x: {"prediction": x.features["größe"]}
    )
    np.testing.assert_array_equal(written["prediction"], HOUSES["größe"])


def test_formulas_stay_text_and_codes_keep_their_zeros(recipe, tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "\t=1", "-1.5", "-$3", "-", "a=b"]
    frame = HOUSES[:9].assign(**{"=name": cells, "zip": "007", "prediction": 1})
    written = predicted(recipe, tmp_path, frame.to_csv(index=False))
    assert written["'=name"].tolist() == [f"'{cell}" for cell in cells[:5]] + cells[5:]
    assert list(written)[-2:] == ["previous_prediction", "prediction"]
    written = predicted(recipe, tmp_path, frame.to_csv(index=False), "out.parquet")
    assert (written["=name"].tolist(), written["zip"][0]) == (cells, "007")


def test_the_input_is_never_written_over(recipe, tmp_path):
    source = saved(tmp_path, CLEAN)
    (tmp_path / "link.csv").symlink_to(source)
    for output, message in [
        ("table.csv", "is the input"),
        ("link.csv", "is the input"),
        ("o.xls", "parquet"),
    ]:
        with pytest.raises(UserError, match=message):
            append_predictions(recipe, source, tmp_path / output, predict)
    assert source.read_bytes() == CLEAN.encode()


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_old_output_whole(recipe, tmp_path, monkeypatch, name):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    saved(tmp_path, "old", name)
    with pytest.raises(UserError, match="row 31, column 'größe'"):
        predicted(recipe, tmp_path, CLEAN + "Bern,big,1,2\n", name)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(UserError, match="the disk is full"):
        predicted(recipe, tmp_path, CLEAN, name)
    assert (tmp_path / name).read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {name, "table.csv"}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_only_the_kept_columns_are_copied_and_none_is_overwritten(recipe, tmp_path, name):
    def interval(rows):
        return {"price": np.ones(30), "lower": np.zeros(30)}

    content = HOUSES.assign(**{"Order Id": "007", "lower": 2, "region": "NA"}).to_csv(index=False)
    written = predicted(recipe, tmp_path, content, name, interval, ["order_id", "region", "lower"])
    assert list(written) == ["Order Id", "region", "previous_lower", "price", "lower"]
    if name == "out.csv":
        assert (tmp_path / name).read_text().splitlines()[1] == "007,NA,2,1.0,0.0"
    else:
        assert written.iloc[0].tolist() == ["007", "NA", 2, 1, 0]
    assert list(predicted(recipe, tmp_path, content, name, interval, [])) == ["price", "lower"]
    with pytest.raises(UserError, match=r"no column 'regio' \(for keep\). Did you mean 'region'"):
        predicted(recipe, tmp_path, content, name, interval, ["regio"])
