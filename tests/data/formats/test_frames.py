from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gradlab.data.formats.frames import save_frame
from gradlab.errors import UserError
from gradlab.stages.ingest import ingest
from tests.data.tables import assert_same_values, houses, read, spec_for

DAYS = pd.date_range("2024-01-01", periods=30, freq="41h")
HOUSES = houses()


def with_column(values):
    return HOUSES.assign(town=values)


UNINDEXED = {
    "numbers as names": HOUSES.set_axis([2021, 2.5, "", "y"], axis=1),
    "mixed text": with_column([1, "1", "a", None, 2.5, "None"] * 5),
    "mixed numbers": with_column([1, "2", "$3", None, 2.5] * 6),
    "categorical": HOUSES.astype({"town": "category"}),
    "bins": with_column(pd.cut(HOUSES["größe"], 3)),
    "nullable": HOUSES.convert_dtypes(),
    "arrow": HOUSES.convert_dtypes(dtype_backend="pyarrow"),
    "booleans": with_column(pd.array([True, None, False] * 10)),
    "decimals": with_column([Decimal("1.10"), None, Decimal(2)] * 10),
    "times": with_column(DAYS.tz_localize("Asia/Tokyo")),
    "days": with_column(DAYS.date),
    "months": with_column(DAYS.to_period("M")),
    "durations": with_column(pd.to_timedelta([90, 4000, None] * 10, "s")),
    "nothing": with_column(None),
    "shuffled": HOUSES.sample(frac=1, random_state=0),
    "polars": pl.from_pandas(HOUSES.astype({"town": "category"})),
}
INDEXED = {
    "named index": HOUSES.set_index("town"),
    "two levels": HOUSES.set_index(["town", "rooms"]),
    "dates": HOUSES.set_axis(DAYS),
}


@pytest.mark.parametrize("name", UNINDEXED | INDEXED)
def test_a_frame_trains_as_its_csv_does_and_is_predicted_from(tmp_path, name):
    frame = (UNINDEXED | INDEXED)[name]
    if name == "polars":
        content = frame.write_csv()
    else:
        content = (frame.reset_index() if name in INDEXED else frame).to_csv(index=False)
    table = ingest(spec_for(save_frame(frame, tmp_path / "frames")))
    assert_same_values(table.frame, read(tmp_path, content).frame)
    assert_same_values(table.recipe.apply(frame).features, table.frame[table.features])
    assert_same_values(table.recipe.apply(frame[3:4]).features, table.frame[table.features][3:4])


def test_a_frame_made_from_an_array(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)))
    table = ingest(spec_for(save_frame(frame, tmp_path), target=2))
    assert_same_values(
        table.recipe.apply(frame[[0, 1]]).features, frame[[0, 1]].rename(columns=str)
    )


def test_the_name_follows_the_content(tmp_path):
    same = [HOUSES, HOUSES.set_axis(range(5, 35)), pd.concat([HOUSES[:9], HOUSES[9:]])]
    assert len({save_frame(frame, tmp_path) for frame in same}) == 1
    save_frame(HOUSES.assign(rooms=1), tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_names_that_clash_as_text_are_refused(tmp_path):
    with pytest.raises(UserError, match="2 columns named '1'"):
        save_frame(HOUSES.set_axis([1, "1", "a", "y"], axis=1), tmp_path)
