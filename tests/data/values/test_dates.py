import pandas as pd
import pytest

from gradlab.errors import UserError
from gradlab.stages.ingest import ingest
from tests.data.tables import read, saved, spec_for

MOMENTS = pd.Series(pd.date_range("2023-12-02 00:30", periods=30, freq="61h"))


def moments_of(folder, cells, **settings):
    path = saved(folder, pd.DataFrame({"date": cells, "y": 1}).to_csv(index=False))
    return ingest(spec_for(path, **settings), keep=("date",)).frame["date"].tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dT%H:%M:%S+05:30",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H:%M",
        "%d-%b-%y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%B %d, %Y %I:%M%p",
    ],
)
def test_spellings(tmp_path, spelling):
    assert moments_of(tmp_path, MOMENTS.dt.strftime(spelling)) == MOMENTS.tolist()


def test_several_spellings_in_one_column(tmp_path):
    cells = ["2024-01-31", "31 Jan 2024", "January 31st, 2024", "31/01/2024", "2024/1/31", "NA"]
    assert moments_of(tmp_path, [*cells, "1.2.2024"]) == [
        *[pd.Timestamp("2024-01-31")] * 5,
        pd.NaT,
        pd.Timestamp("2024-02-01"),
    ]


@pytest.mark.parametrize("cells", [[45322, 45323], [20240131, 20240201], [1706659200, 1706745600]])
def test_dates_kept_as_numbers(tmp_path, cells):
    assert moments_of(tmp_path, cells) == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]


def test_an_open_order_is_asked_for(tmp_path):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(UserError, match=r"day-first or month-first.*dataset\.day_first"):
        moments_of(tmp_path, cells)
    assert moments_of(tmp_path, cells, day_first=True)[0].month == 2
    assert moments_of(tmp_path, cells, day_first=False)[0].month == 1


def test_the_last_row_can_settle_the_order(tmp_path):
    table = read(tmp_path, "on,y\n" + "01/02/2024 10:00,1\n" * 250_000 + "13/03/2024 10:00,1\n")
    assert table.frame["on.month"].iloc[[0, -1]].tolist() == [2, 3]


@pytest.mark.parametrize("stray", ["01/13/2024", "31/02/2024", "soon"])
def test_a_stray_is_reported(tmp_path, stray):
    with pytest.raises(UserError, match=f"row 4, column 'date': '{stray}' is not a date"):
        moments_of(tmp_path, ["13/01/2024", "14/01/2024", "15/01/2024", stray])


def test_calendar_features_are_those_that_vary(tmp_path):
    moments = MOMENTS[MOMENTS.dt.year == 2024]
    table = read(tmp_path, pd.DataFrame({"at": moments, "y": 1}).to_csv(index=False))
    assert table.features == ["at.month", "at.day", "at.weekday", "at.hour"]
    for name in table.features:
        assert (
            table.frame[name].tolist()
            == getattr(moments.dt, name[3:].replace("weekday", "day_of_week")).tolist()
        )


def test_a_zone_keeps_its_own_clock_in_parquet(tmp_path):
    frame = pd.DataFrame({"at": MOMENTS.dt.tz_localize("Asia/Tokyo"), "y": 1})
    table = read(tmp_path, frame.to_parquet(), features=["at.hour"], categories=["at.hour"])
    assert table.frame["at.hour"].tolist() == [str(hour) for hour in MOMENTS.dt.hour]
