import io

import numpy as np
import pandas as pd
import pytest

from gradlab.data.encoding import Encoder
from gradlab.data.recipe import Recipe
from gradlab.errors import UserError
from gradlab.stages.clean import clean
from gradlab.stages.ingest import ingest
from tests.data.tables import saved, spec_for

POLICIES = "since,car,w,years,claims\n" + "".join(
    f"2024-0{i}-01,{'ab'[i % 2]},{i - 1},0.{i},{i % 3}\n" for i in range(1, 8)
)
RAW = pd.read_csv(io.StringIO(POLICIES))


def cleaned(folder, content=POLICIES, **settings):
    spec = spec_for(saved(folder, content), **{"weight": "W", "exposure": "years"} | settings)
    return clean(ingest(spec), spec)


def test_they_are_in_the_frame_but_no_features_unless_named(tmp_path):
    table = cleaned(tmp_path)
    assert (table.weight, table.exposure, table.dates) == ("w", "years", ["since"])
    weighted = RAW[RAW.w > 0][["w", "years"]]
    assert table.frame[["w", "years"]].to_numpy().tolist() == weighted.to_numpy().tolist()
    assert table.recipe.sources == {"since.month": "since", "since.weekday": "since", "car": "car"}
    encoder = Encoder.fit(table.frame[table.features], "one_hot", "mean", True)
    assert encoder.sources == ["since.month", "since.weekday", "car", "car"]
    named = cleaned(tmp_path, features=["years", "w"]).recipe.apply(RAW)
    assert named.features.to_numpy().T.tolist() == [list(named.exposure), list(named.weight)]


def test_new_rows_need_the_exposure_but_no_weight(tmp_path):
    recipe = Recipe.from_files(cleaned(tmp_path).recipe.to_files())
    rows = recipe.apply(RAW)
    np.testing.assert_array_equal([rows.weight, rows.exposure, rows.target], RAW.iloc[:, 2:].T)
    assert recipe.apply(RAW.drop(columns="w")).weight is None
    assert np.isnan(recipe.apply(RAW.assign(w=None, claims="TBD")).weight).all()
    with pytest.raises(UserError, match="no column 'years'"):
        recipe.apply(RAW.drop(columns="years"))
    with pytest.raises(UserError, match="row 3: 'years' is blank"):
        recipe.apply(RAW.replace({0.3: np.nan}))
    with pytest.raises(UserError, match=r"row 1 \(and 6 more\): 'w' is -1"):
        recipe.apply(RAW.assign(w=-1))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("-1,1", "Row 8: 'w' is -1, but the weight must be 0 or more"),
        (",1", "Row 8: 'w' is blank"),
        ("1,0", "Row 8: 'years' is 0, but the exposure must be above 0"),
        ("1,long", "row 8, column 'years': 'long' is not a number"),
    ],
)
def test_a_bad_value_is_refused_with_its_row(tmp_path, row, message):
    with pytest.raises(UserError, match=message):
        cleaned(tmp_path, f"{POLICIES}2024-01-01,a,{row},1\n")


def test_a_row_that_is_dropped_may_have_any_value(tmp_path):
    assert len(cleaned(tmp_path, f"{POLICIES}2024-01-01,a,-1,0,\n").frame) == (RAW.w > 0).sum()


def test_settings_that_cannot_work(tmp_path):
    with pytest.raises(UserError, match="'w' is 0 in every row"):
        cleaned(tmp_path, RAW.assign(w=0).to_csv(index=False))
    with pytest.raises(UserError, match="log_target=false"):
        cleaned(tmp_path, log_target=True)
    with pytest.raises(UserError, match="'claims' is the target"):
        cleaned(tmp_path, weight="claims")
