import hashlib
import os

import pytest

from gradlab.data.sources import content_hash, source_files
from gradlab.errors import UserError
from tests.data.tables import saved, spec_for


def test_an_edit_that_keeps_size_and_time_changes_the_hash(tmp_path):
    path = saved(tmp_path, "one")
    before = path.stat()
    assert content_hash(path) == hashlib.sha256(b"one").hexdigest()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the clock may tick coarsely
        path.write_text("two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert content_hash(path) == hashlib.sha256(b"two").hexdigest()


def test_every_file_is_listed_or_missed(tmp_path):
    main, test = saved(tmp_path, "", "main.csv"), saved(tmp_path, "", "test.csv")
    joins = {"shops": {"file": "shops.csv", "column": "shop", "key": "id"}, "off": None}
    spec = spec_for(tmp_path, file="main.csv", test_path=str(test), joins=joins)
    saved(tmp_path, "", "shop.csv")
    with pytest.raises(UserError, match=r"shops\.csv does not exist\. Did you mean 'shop\.csv'"):
        source_files(spec)
    shops = saved(tmp_path, "", "shops.csv")
    assert source_files(spec) == [main, test, shops]
