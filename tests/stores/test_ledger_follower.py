"""`LedgerFollower`, on both stores."""

import pytest

from tagstream.errors import Unavailable
from tagstream.stores.ledger_follower import LedgerFollower
from tests.stores.oracle import MODEL, Post, learn


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr("tagstream.stores.ledger_follower.PAGE", 2)


def write(store, ids, terms="rye"):
    learn(store, *(Post(id, terms, ["food"]) for id in ids))


def read(follower):
    """Each page as its ids, with "!" first if the reader must start anew."""
    return ["!" * page.from_scratch + "".join(entry.id for entry in page.entries) for page in follower.pages()]


def test_each_call_gives_what_was_written_since_the_last(store):
    follower = LedgerFollower(store, MODEL)
    assert read(follower) == ["!"]
    write(store, "abc")
    assert read(follower) == ["!ab", "c"]
    write(store, "a", "wheat")
    assert (read(follower), read(follower)) == (["a"], [""])


def test_a_drop_starts_anew(store):
    write(store, "abc")
    assert read(follower := LedgerFollower(store, MODEL)) == ["!ab", "c"]
    store.drop(MODEL)
    assert read(follower) == ["!"]


def test_with_newest_older_writes_are_skipped_however_far_behind_it_falls(store):
    write(store, "abcdefgh")
    assert read(follower := LedgerFollower(store, MODEL, newest=3)) == ["!fg", "h"]
    write(store, "ijklmnop")
    assert read(follower) == ["!no", "p"]


def test_after_an_error_of_the_store_it_goes_on_from_the_same_position(store, monkeypatch):
    def fail(*_):
        raise Unavailable("the store is down")

    write(store, "abc")
    next(pages := (follower := LedgerFollower(store, MODEL)).pages())
    with monkeypatch.context() as patch:
        patch.setattr(store, "changes", fail)
        with pytest.raises(Unavailable):
            next(pages)
    assert read(follower) == ["c"]
