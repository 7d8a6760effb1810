"""Every release opens the states in `formats/`, as the release that introduced each format wrote them."""

import json
import shutil

import pytest
import redis

from tagstream.stores.base import FORMAT_VERSION, NO_SITE, Size
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tests.stores.oracle import MODEL, Follower, Post, centroids_in, learn, put, sums, survivors
from tests.stores.sample_state import DOCUMENT, FORMATS, POSITIONS, POSTS, RECORDS

pytestmark = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))

FINGERPRINT = "247f40d521cbf3cf7ab477d5bdb95dc4"


def assert_reads_and_goes_on(store):
    assert (store.sites(), store.size(MODEL), store.fingerprint(MODEL)) == (
        ["s", "zweite küche"],
        Size(3, 3),
        FINGERPRINT,
    )
    assert store.document("s", "document") == DOCUMENT
    assert store.scan("zweite küche", "table") == sorted(RECORDS.items())
    follower = Follower(store)
    assert follower.catch_up() == {post.id: post.entry() for post in survivors(POSTS)}

    learn(store, Post("3", "stale", ["food"], version=1), *(Post(id, deleted=True) for id in "124"))
    assert [entry.id for entry in follower.step().entries] == ["1", "2", "4"]
    assert (store.size(MODEL), store.fingerprint(MODEL)) == (Size(0, 0), "0" * 32)
    put(store, "zweite küche", "table", dict.fromkeys(RECORDS))
    assert (store.sites(), store.count("zweite küche", "table")) == (["s"], 0)


def test_a_stored_sqlite_file_opens(version, tmp_path, closed_later):
    shutil.copy(FORMATS / str(version) / "tagstream.db", tmp_path)
    assert_reads_and_goes_on(closed_later(SqliteStore(tmp_path, create=False)))


def test_a_stored_redis_state_opens(version, redis_url, closed_later):
    with redis.Redis.from_url(redis_url, encoding="latin-1") as client:
        for line in (FORMATS / str(version) / "redis.jsonl").read_text().splitlines():
            client.execute_command(*json.loads(line))
    store = closed_later(RedisStore(redis_url))
    assert store.get(NO_SITE, "positions", list(POSITIONS)) == list(POSITIONS.values())
    assert centroids_in(redis_url) == sums(survivors(POSTS))
    assert_reads_and_goes_on(store)
