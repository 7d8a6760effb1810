import pytest

from tagstream.errors import Unavailable
from tagstream.stores.folder_lock import FolderLock
from tagstream.stores.sqlite import SqliteStore


def test_a_store_writes_only_in_its_turn_and_reads_at_any_time(tmp_path):
    store = SqliteStore(tmp_path, timeout=0.05)
    with FolderLock(tmp_path, 1).held():
        with pytest.raises(Unavailable, match="just now"):
            store.swap("site", "name", None, b"x")
        assert store.read("site", "name") is None
    assert store.swap("site", "name", None, b"x")
