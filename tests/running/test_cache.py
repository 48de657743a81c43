import numpy as np
import pytest

from gradlab.data.sources import DataChanged
from gradlab.data.spec import DatasetSpec
from gradlab.running import cache
from gradlab.running.source import locate


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("first")
    return tmp_path / "rows.csv"


def in_a_new_process(stage, source):
    cache._latest.clear()
    return cache.Cache(source, 1).step(stage).value


def located(file):
    return locate(DatasetSpec(name="rows", path=str(file)))


def test_an_entry_with_any_block_zeroed_is_not_served(file):
    def numbers():
        calls.append(1)
        return np.arange(1, 5000.0)

    calls, source = [], located(file)
    for _ in range(2):
        in_a_new_process(numbers, source)
    (entry,) = cache.FOLDER.glob("*.joblib")
    starts = range(0, entry.stat().st_size, 4096)
    for start in starts:
        with entry.open("r+b") as stream:
            stream.seek(start)
            stream.write(bytes(4096))
        np.testing.assert_array_equal(in_a_new_process(numbers, source), np.arange(1, 5000.0))
    assert len(calls) == 1 + len(starts)


def test_what_was_read_from_a_briefly_replaced_file_is_not_kept(file):
    def read():
        if swap:
            file.write_text("other")
        content = file.read_text()
        if swap:
            file.write_text("first")
        return content

    swap, source = True, located(file)
    with pytest.raises(DataChanged):
        in_a_new_process(read, source)
    swap = False
    assert in_a_new_process(read, located(file)) == "first"


def test_other_code_has_other_keys(file, monkeypatch):
    before = cache.Cache(located(file), 1).step(list).key
    monkeypatch.setattr(cache, "code_version", lambda: "edited")
    assert cache.Cache(located(file), 1).step(list).key != before
