import pytest
import redis

from tagstream.ledger import ModelId
from tagstream.stores import base, notice_follower
from tagstream.stores.base import DOCUMENTS, LEDGER, NO_SITE
from tagstream.stores.notice_follower import NoticeFollower
from tests.stores.oracle import MODEL, Post, learn, put

RYE = Post("1", "rye bread", ["food"], version=2)


@pytest.fixture
def position(store):
    put(store, "first", "table", {"key": b""})
    return store.notices("").position


def test_a_write_by_any_process_names_its_sites_and_parts(store, open_store, position):
    other = open_store()
    learn(other, RYE)
    other.write(records={(ModelId("t", "2"), DOCUMENTS): {"weights": b"1"}, ("ü", "outbox"): {"1": None}})
    other.drop(ModelId("u", "old"))
    notices = store.notices(position)
    assert notices.changed == {("s", LEDGER), ("t", "weights"), ("ü", "outbox"), ("u", LEDGER)}
    assert store.notices(notices.position) == base.Notices(set(), notices.position)


def test_a_write_that_changes_no_site_leaves_no_notice(store):
    learn(store, RYE)
    position = store.notices("").position
    learn(store, RYE._replace(version=1))
    put(store, NO_SITE, "positions", {"0": b"1"})
    assert not store.write(records={("s", "t"): {"k": b""}}, expected={("s", "t"): {"k": b"other"}})
    assert store.notices(position) == base.Notices(set(), position)


def test_a_reader_that_is_too_far_behind_is_told_that_anything_may_have_changed(store, position, monkeypatch):
    monkeypatch.setattr(base, "NOTICES_KEPT", 2)
    for number in range(110):  # Redis drops a hundred at a time
        put(store, "s", "table", {"key": b"%d" % number})
    assert store.notices(position).changed is None


def test_a_site_exists_while_it_has_a_ledger_or_a_record(store):
    learn(store, RYE)
    put(store, "t", DOCUMENTS, {"keys": b""})
    put(store, "u", "table", {"key": b""})
    assert [site for site in "rstu" if store.has_site(site)] == store.sites() == ["s", "t", "u"]
    store.drop(MODEL)
    assert not store.has_site("s")


@pytest.mark.parametrize("loss", ["wipe", "last write", "last write, whose id is used again"])
def test_after_lost_writes_every_site_is_named(redis_store, redis_url, loss):
    follower, everything = NoticeFollower(redis_store, ["keys"]), lambda: ["a", "b"]
    put(redis_store, "a", DOCUMENTS, {"keys": b"1"})
    assert follower.changed(everything) == {"a", "b"}
    with redis.Redis.from_url(redis_url) as client:
        earlier = client.dump("tagstream:notices")
        put(redis_store, "b", DOCUMENTS, {"keys": b"1"})
        put(redis_store, "a", DOCUMENTS, {"policy": b"1"})
        assert follower.changed(everything) == {"b"}
        ((last, _),) = client.xrevrange("tagstream:notices", count=1)
        client.flushdb()
        if loss != "wipe":
            client.restore("tagstream:notices", 0, earlier)
        if loss.endswith("again"):
            client.xadd("tagstream:notices", {"notice": base.notice_of([MODEL])}, id=last)
    assert follower.changed(everything) == {"a", "b"}
    assert follower.changed(everything) == set()


def test_all_sites_are_checked_while_an_earlier_release_may_write(store, monkeypatch):
    monkeypatch.setattr(notice_follower, "FORMAT_1_SECONDS", 0)
    follower = NoticeFollower(store)
    assert [follower.changed(lambda: "ab") for _ in range(2)] == [{"a", "b"}] * 2
    learn(store, RYE)
    assert [follower.changed(lambda: "ab") for _ in range(2)] == [{"a", "b"}, set()]


def test_sites_are_also_named_one_at_a_time(store, position, monkeypatch):
    monkeypatch.setattr(notice_follower, "ROUND_SECONDS", 0)
    monkeypatch.setattr(notice_follower, "CHECK_SECONDS", 0)
    follower = NoticeFollower(store)
    assert [follower.changed(lambda: "ab") for _ in range(4)] == [{"a", "b"}, {"b"}, {"a"}, {"b"}]
