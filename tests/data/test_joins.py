import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradlab.data.joins import Lookup
from gradlab.errors import UserError
from tests.data.tables import read, saved

KEYS = st.integers(-5, 30) | st.integers(-(2**63), 2**63 - 1)


@given(st.lists(KEYS, min_size=1, unique=True), st.lists(KEYS | st.none(), min_size=1))
def test_positions_equal_a_plain_search(own, asked):
    lookup = Lookup(pa.chunked_array([own]), {})
    found = lookup.positions(pa.chunked_array([asked], pa.int64()))
    assert found.tolist() == [own.index(key) if key in own else -1 for key in asked]


def joined(folder, lookup, **join):
    saved(folder, lookup, "shops")
    joins = {"shops": {"file": "shops", "column": "shop", "key": "id"} | join}
    return read(folder, "shop,y\n2,1\n1.0,2\n9,3\n,4\n2,5\n", joins=joins, features=["size"])


def test_unmatched_rows_stay_and_are_reported(tmp_path):
    table = joined(tmp_path, "id,size\n1,10\n2,20\nA7,30\n,40\n")
    np.testing.assert_array_equal(table.frame["size"], [20, 10, np.nan, np.nan, 20])
    assert table.record.metrics["ingest/unmatched/shops"] == 2
    assert "shops has no match for the 'shop' of 2 rows" in table.record.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        '{"1": "S", "2": "L"}',
        json.dumps({"target": {"2": "L", "1": "S"}}, indent=2),
        json.dumps({"target": {"1": "S", "x, y": "a: {b}", "2": "L"}}),
        '{"1": "S", "2": "L", "9": null}'.encode("utf-16"),
        '[{"id": 1, "size": "S"}, {"id": 2, "size": "L"}]',
    ],
)
def test_json_lookups(tmp_path, content):
    table = joined(tmp_path, content, values="size", partial=True)
    assert table.frame["size"].tolist() == ["L", "S", np.nan, np.nan, "L"]
    assert not table.record.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,size\n1,10\n2,20\n1,30\n", "duplicate keys: 'id' is 1"),
        ('{"1": "S", "1": "L"}', "duplicate keys"),
        ('{"1": "S s", "1": "L"}', "duplicate keys"),
        ('{"1": "S", "2": ', "cut short"),
        ("id,size\n77,10\n78,20\n", "No 'shop' matches"),
    ],
)
def test_a_bad_lookup_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        joined(tmp_path, content, values="size")


def test_na_is_a_key_among_words_and_a_blank_among_numbers(tmp_path):
    saved(tmp_path, "id,size\nNA,10\nEU,20\n", "regions")
    joins = {"regions": {"file": "regions", "column": "region", "key": "id"}}
    table = read(tmp_path, "region,y\nNA,1\nEU,2\n,3\n", joins=joins, features=["size"])
    np.testing.assert_array_equal(table.frame["size"], [10, 20, np.nan])
    assert table.recipe.apply(pd.DataFrame({"region": ["NA"]})).features["size"].tolist() == [10]
    assert joined(tmp_path, "id,size\n1,10\nNA,0\nNA,0\n2,20\n").frame["size"][1] == 20
