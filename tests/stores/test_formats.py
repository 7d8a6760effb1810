"""Every release opens the states in `formats/`, as the release that introduced each format wrote them."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count

import pytest
import redis

from tagstream.ledger import ModelId
from tagstream.stores.base import FORMAT_VERSION, NO_SITE, Cursor, Size
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tests.stores.oracle import MODEL, Follower, Post, centroids_in, learn, put, sums, survivors
from tests.stores.sample_state import DOCUMENT, FORMATS, POSITIONS, POSTS, RECORDS, SECOND_MODEL, WHOLE_POST

pytestmark = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))

FINGERPRINT = "247f40d521cbf3cf7ab477d5bdb95dc4"
SECOND_FINGERPRINT = "168e7556af0ea51fb80175daf1d6642a"


def assert_reads_and_goes_on(store, version):
    if version >= 2:
        assert (store.size(SECOND_MODEL), store.fingerprint(SECOND_MODEL)) == (Size(1, 2), SECOND_FINGERPRINT)
        assert list(store.changes(SECOND_MODEL, Cursor()).entries) == [WHOLE_POST]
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
    assert_reads_and_goes_on(closed_later(SqliteStore(tmp_path, create=False)), version)


def test_a_stored_redis_state_opens(version, redis_url, closed_later):
    with redis.Redis.from_url(redis_url, encoding="latin-1") as client:
        for line in (FORMATS / str(version) / "redis.jsonl").read_text().splitlines():
            client.execute_command(*json.loads(line))
    store = closed_later(RedisStore(redis_url))
    assert store.get(NO_SITE, "positions", list(POSITIONS)) == list(POSITIONS.values())
    assert centroids_in(redis_url) == sums(survivors(POSTS))
    assert_reads_and_goes_on(store, version)
    with redis.Redis.from_url(redis_url) as client:
        assert int(client.get("tagstream:format")) == FORMAT_VERSION


_KILLED_AT_A_STATEMENT = """
import os, pathlib, sqlite3, sys
from tagstream.messages_pb2 import Entry
from tagstream.stores.sqlite import SqliteStore
from tagstream.ledger import ModelId

statements, connect = iter(range(int(sys.argv[2]), -1, -1)), sqlite3.connect

def traced(*arguments, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(lambda _: next(statements) or os.kill(os.getpid(), 9))
    return db

sqlite3.connect = traced
store = SqliteStore(pathlib.Path(sys.argv[1]), create=False)
store.write(entries={ModelId("s", "new"): [Entry(id="1", body_terms="rye", tags={"names": ["bread"]})]})
"""


def test_a_kill_before_any_statement_of_the_first_write_leaves_the_file_as_it_was(version, tmp_path):
    """That write is the whole migration. In Redis it is one script, which no kill of Tagstream can cut short."""
    shutil.copy(FORMATS / str(version) / "tagstream.db", tmp_path)
    seen = set()
    for statement in count():
        done = subprocess.run([sys.executable, "-c", _KILLED_AT_A_STATEMENT, tmp_path, str(statement)])
        assert done.returncode in (0, -signal.SIGKILL)
        with closing(sqlite3.connect(tmp_path / "tagstream.db")) as db, closing(SqliteStore(tmp_path)) as store:
            assert store.fingerprint(MODEL) == FINGERPRINT
            seen.add((db.execute("PRAGMA user_version").fetchone()[0], store.size(ModelId("s", "new")).posts))
        if not done.returncode:
            break
    assert statement > 5
    assert seen == {(version, 0), (FORMAT_VERSION, 1)}
    with closing(SqliteStore(tmp_path)) as store:
        assert_reads_and_goes_on(store, version)
