"""The contract for documents and records, on both stores."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tagstream.errors import InvalidInput

KEYS = ["1", "10", "2", "007", "7", "a b", "a,b", "A", "(", "+", "-", "*", "a\0b", "a\0c", "é", "\uffee", "🍞", "' --"]


def test_a_document_is_replaced_only_if_it_is_the_one_expected(store):
    assert store.swap("s", "weights", None, b"")
    assert store.read("s", "weights") == b""
    assert not store.swap("s", "weights", None, b"other")
    assert store.swap("s", "weights", b"", b"\0\xff")
    assert not store.swap("s", "weights", b"", None)
    assert (store.read("s", "weights"), store.sites()) == (b"\0\xff", ["s"])
    assert store.swap("s", "weights", b"\0\xff", None)
    assert (store.read("s", "weights"), store.sites()) == (None, [])


def test_records_are_written_replaced_and_removed(store, open_store):
    store.put("s", "t", {"a": b"1", "b": b"2", "c": b"", "d": b"*"})
    store.put("s", "t", {"a": b"\0\xff", "b": None, "never there": None})
    other = open_store()
    assert other.get("s", "t", ["c", "a", "b", "a"]) == [b"", b"\0\xff", None, b"\0\xff"]
    assert other.scan("s", "t") == [("a", b"\0\xff"), ("c", b""), ("d", b"*")]
    assert other.count("s", "t") == 3


def test_empty_calls_and_unknown_tables(store):
    store.put("s", "t", {})
    assert store.swap_records("s", "t", {}) == set()
    assert (store.get("s", "t", []), store.get("s", "t", ["a"])) == ([], [None])
    assert (store.scan("s", "t"), store.count("s", "t"), store.sites()) == ([], 0, [])


def test_a_scan_pages_through_any_keys_in_order(store):
    store.put("s", "t", {key: key.encode() for key in KEYS})
    seen = []
    while page := store.scan("s", "t", after=seen[-1][0] if seen else "", limit=4):
        assert len(page) <= 4
        seen += page
    assert seen == [(key, key.encode()) for key in sorted(KEYS)]


def test_an_empty_key_is_refused_with_its_batch(store):
    with pytest.raises(InvalidInput, match="key cannot be empty"):
        store.put("s", "t", {"a": b"1", "": b"2"})
    with pytest.raises(InvalidInput, match="key cannot be empty"):
        store.swap_records("s", "t", {"a": (None, b"1"), "": (None, b"2")})
    assert store.count("s", "t") == 0


def test_sites_and_tables_keep_apart_whatever_their_names(store):
    places = [("a", "b"), ("a", "c"), ("a:records:b", "c"), ("a", "b:records:c"), ("a%3A", "b"), ("a:", "b")]
    for place in places:
        store.put(*place, {"k": repr(place).encode()})
    assert [store.scan(*place) for place in places] == [[("k", repr(place).encode())] for place in places]
    assert store.sites() == sorted({site for site, _ in places})


def test_a_site_is_listed_while_it_has_a_record_or_a_document(store):
    store.put("s", "t", {"a": b"1"})
    store.swap("s", "settings", None, b"x")
    store.swap("s", "settings", b"x", None)
    assert store.sites() == ["s"]
    store.put("s", "t", {"a": None})
    assert store.sites() == []


def test_each_swap_stands_or_falls_alone(store):
    store.put("s", "t", {"same": b"1", "changed": b"2", "empty": b"", "done": b"3", "star": b"4"})
    swaps = {
        "same": (b"1", b"new"),
        "changed": (b"1", b"new"),
        "empty": (None, b"new"),
        "done": (b"3", None),
        "star": (b"*", b"new"),
        "fresh": (None, b"new"),
        "missing": (b"", b"new"),
    }
    assert store.swap_records("s", "t", swaps) == {"changed", "empty", "star", "missing"}
    assert dict(store.scan("s", "t")) == {"same": b"new", "changed": b"2", "empty": b"", "star": b"4", "fresh": b"new"}


def test_concurrent_swaps_lose_no_update(store, open_store):
    def increment(own):
        for _ in range(25):
            keys = ["a", "b"]
            while keys:
                found = zip(keys, own.get("s", "t", keys), strict=True)
                keys = list(own.swap_records("s", "t", {key: (old, b"%d" % (int(old or 0) + 1)) for key, old in found}))

    with ThreadPoolExecutor() as pool:
        list(pool.map(increment, [store, store, open_store(), open_store()]))
    assert store.get("s", "t", ["a", "b"]) == [b"100", b"100"]


def test_more_records_than_one_statement_or_one_lua_call_takes(store):
    records = {f"{n:05}": b"%d" % n for n in range(9001)}
    store.put("s", "t", records)
    assert store.get("s", "t", list(records)) == list(records.values())
    assert store.scan("s", "t", limit=10_000) == list(records.items())
    assert store.swap_records("s", "t", {key: (old, None) for key, old in records.items()}) == set()
    assert store.count("s", "t") == 0
