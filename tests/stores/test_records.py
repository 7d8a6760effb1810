"""The contract for documents and records, on both stores."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tagstream.errors import InvalidInput, Unavailable
from tagstream.stores.base import DOCUMENTS, NO_SITE, Size
from tests.stores.oracle import MODEL, Post, put

KEYS = ["1", "10", "2", "007", "7", "a b", "a,b", "A", "(", "+", "-", "*", "a\0b", "a\0c", "é", "\uffee", "🍞", "' --"]


def swap(store, name, old, new):
    return store.write(expected={("s", DOCUMENTS): {name: old}}, records={("s", DOCUMENTS): {name: new}})


def test_a_document_is_replaced_only_if_it_is_the_one_expected(store):
    assert swap(store, "weights", None, b"")
    assert store.document("s", "weights") == b""
    assert not swap(store, "weights", None, b"other")
    assert swap(store, "weights", b"", b"\0\xff")
    assert not swap(store, "weights", b"", None)
    assert (store.document("s", "weights"), store.sites()) == (b"\0\xff", ["s"])
    assert swap(store, "weights", b"\0\xff", None)
    assert (store.document("s", "weights"), store.sites()) == (None, [])


def test_records_are_written_replaced_and_removed(store, open_store):
    put(store, "s", "t", {"a": b"1", "b": b"2", "c": b"", "d": b"*"})
    put(store, "s", "t", {"a": b"\0\xff", "b": None, "never there": None})
    other = open_store()
    assert other.get("s", "t", ["c", "a", "b", "a"]) == [b"", b"\0\xff", None, b"\0\xff"]
    assert other.scan("s", "t") == [("a", b"\0\xff"), ("c", b""), ("d", b"*")]
    assert other.count("s", "t") == 3


def test_empty_calls_and_unknown_tables(store):
    put(store, "s", "t", {})
    assert store.write()
    assert (store.get("s", "t", []), store.get("s", "t", ["a"])) == ([], [None])
    assert (store.scan("s", "t"), store.count("s", "t"), store.sites()) == ([], 0, [])


def test_a_scan_pages_through_any_keys_in_order(store):
    put(store, "s", "t", {key: key.encode() for key in KEYS})
    seen = []
    while page := store.scan("s", "t", after=seen[-1][0] if seen else "", limit=4):
        assert len(page) <= 4
        seen += page
    assert seen == [(key, key.encode()) for key in sorted(KEYS)]


def test_an_empty_key_is_refused_with_its_batch(store):
    with pytest.raises(InvalidInput, match="key cannot be empty"):
        put(store, "s", "t", {"a": b"1", "": b"2"})
    assert store.count("s", "t") == 0


def test_sites_and_tables_keep_apart_whatever_their_names(store):
    places = [("a", "b"), ("a", "c"), ("a:records:b", "c"), ("a", "b:records:c"), ("a%3A", "b"), ("a:", "b")]
    for place in places:
        put(store, *place, {"k": repr(place).encode()})
    assert [store.scan(*place) for place in places] == [[("k", repr(place).encode())] for place in places]
    assert store.sites() == sorted({site for site, _ in places})


def test_a_site_is_listed_while_it_has_a_record_or_a_document(store):
    put(store, "s", "t", {"a": b"1"})
    swap(store, "settings", None, b"x")
    swap(store, "settings", b"x", None)
    assert store.sites() == ["s"]
    put(store, "s", "t", {"a": None})
    assert store.sites() == []


def test_the_deployment_s_own_tables_make_no_site(store):
    put(store, NO_SITE, "positions", {"0": b"8"})
    assert (store.get(NO_SITE, "positions", ["0", "1"]), store.models()) == ([b"8", None], [])


@pytest.mark.parametrize("wrong", [{"full": b"2"}, {"full": b"*"}, {"full": None}, {"empty": None}, {"missing": b""}])
def test_a_write_takes_effect_whole_or_not_at_all(store, wrong):
    right = {"full": b"1", "empty": b"", "missing": None}
    put(store, "s", "t", right)
    change = {
        "entries": {MODEL: [Post("1", "rye", ["food"]).entry()]},
        "records": {("s", "t"): {"full": None}, ("other", DOCUMENTS): {"d": b"x"}, (NO_SITE, "p"): {"0": b"1"}},
    }

    def state():
        return store.size(MODEL), store.count("s", "t"), store.document("other", "d"), store.get(NO_SITE, "p", ["0"])

    assert not store.write(expected={("s", "t"): right | wrong}, **change)
    assert state() == (Size(0, 0), 2, None, [None])
    assert store.write(expected={("s", "t"): right}, **change)
    assert state() == (Size(1, 1), 1, b"x", [b"1"])


def test_a_transaction_sees_its_own_writes_and_starts_over_if_what_it_read_has_changed(store):
    seen = []

    def append(transaction):
        seen.append(old := transaction.get("s", "t", "k"))
        if old is None:
            put(store, "s", "t", {"k": b"theirs"})
        transaction.put("s", "t", "k", (old or b"") + b", ours")
        return transaction.get("s", "t", "k")

    assert store.transact(append) == b"theirs, ours"
    assert (seen, store.get("s", "t", ["k"])) == ([None, b"theirs"], [b"theirs, ours"])


def test_a_transaction_that_is_always_overtaken_gives_up(store):
    def overtaken(transaction):
        put(store, "s", "t", {"k": (transaction.get("s", "t", "k") or b"") + b"."})
        transaction.put("s", "t", "ours", b"")

    with pytest.raises(Unavailable, match="keep changing"):
        store.transact(overtaken)
    assert store.get("s", "t", ["ours"]) == [None]


def test_concurrent_conditional_writes_lose_no_update(store, open_store):
    def increment(own):
        for _ in range(25):
            while not swap(own, "n", old := own.document("s", "n"), b"%d" % (int(old or 0) + 1)):
                pass

    with ThreadPoolExecutor() as pool:
        list(pool.map(increment, [store, store, open_store(), open_store()]))
    assert store.document("s", "n") == b"100"


def test_more_records_than_one_statement_or_one_lua_call_takes(store):
    records = {f"{n:05}": b"%d" % n for n in range(9001)}
    put(store, "s", "t", records)
    assert store.get("s", "t", list(records)) == list(records.values())
    assert store.scan("s", "t", limit=10_000) == list(records.items())
    assert store.write(expected={("s", "t"): records}, records={("s", "t"): dict.fromkeys(records)})
    assert store.count("s", "t") == 0
