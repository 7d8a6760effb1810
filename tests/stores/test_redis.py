"""What only the Redis store does, and how it meets a real server's failures."""

import re
import subprocess
import traceback
from contextlib import suppress

import pytest
import redis

from deploy.local import RedisServer, programs
from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.stores.base import FORMAT_VERSION, Cursor, Size
from tagstream.stores.redis import RedisStore
from tagstream.stores.redis_connection import USER_RULE
from tagstream_services.pipeline import LEARNER
from tagstream_services.runtime.kafka.positions import Position, PositionMoved, StoredPositions
from tests.stores.oracle import MODEL, Follower, Post, centroids_in, learn, put, sums

RYE, SUSHI, FIRE = Post("1", "rye", ["food"]), Post("2", "寿司", ["料理"]), Post("3", "🔥", ["food"])
PASSWORD = "s3cret/p@ss word"


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def own_store(own_redis, closed_later):
    return closed_later(RedisStore(own_redis.url))


def configure(server, **settings):
    with redis.Redis.from_url(server.url) as client:
        for name, value in settings.items():
            client.config_set(name.replace("_", "-"), value)


def learn_at(store, posts, moves):
    """Write as the learner does. `moves` has each partition's old and new offset."""
    old, new = ({partition: Position(move[side]) for partition, move in moves.items()} for side in (0, 1))

    def change(transaction):
        transaction.learn(MODEL, [post.entry() for post in posts])
        StoredPositions(store, LEARNER).move(transaction, old, new)

    store.transact(change)


def offsets(store):
    return [position.offset for position in StoredPositions(store, LEARNER).read([0, 1]).values()]


def test_positions_move_with_the_sums_or_not_at_all(redis_store):
    far = 2**63 - 1
    learn_at(redis_store, [RYE], {0: (0, far), 1: (0, 1)})
    for stale in ({1: (1, 5), 0: (far - 1, far)}, {1: (0, 5)}, {2: (1, 5)}):
        with pytest.raises(PositionMoved):
            learn_at(redis_store, [SUSHI], stale)
    assert (offsets(redis_store), redis_store.size(MODEL)) == ([far, 1], Size(1, 1))
    learn_at(redis_store, [], {1: (1, 5)})
    assert offsets(redis_store) == [far, 5]


def test_a_crash_that_tears_the_last_write_loses_it_whole_and_changes_the_lineage(own_redis, own_store):
    configure(own_redis, appendfsync="always")
    learn_at(own_store, [RYE], {0: (0, 1)})
    learn_at(own_store, [SUSHI], {0: (1, 2)})
    follower = Follower(own_store)
    follower.catch_up()
    before = follower.cursor

    own_redis.kill()
    with pytest.raises(Unavailable, match=str(own_redis.port)):
        own_store.size(MODEL)
    (log,) = own_redis.folder.glob("appendonlydir/*.incr.aof")
    log.write_bytes(log.read_bytes()[:-40])
    own_redis.start()

    assert (offsets(own_store), centroids_in(own_redis.url)) == ([1, 0], sums([RYE]))
    with pytest.raises(PositionMoved):
        learn_at(own_store, [FIRE], {0: (2, 3)})
    learn_at(own_store, [FIRE], {0: (1, 2)})
    assert follower.catch_up().keys() == {"1", "3"}
    # The lost sequence number was given out again, so only the lineage could tell the follower.
    assert (follower.cursor.sequence, follower.cursor.lineage == before.lineage) == (before.sequence, False)


def test_a_restart_between_calls_needs_no_retry(own_redis, own_store):
    learn(own_store, RYE)
    own_redis.restart()
    learn(own_store, SUSHI)
    assert centroids_in(own_redis.url) == sums([RYE, SUSHI])


def test_a_backup_or_a_restart_makes_no_reader_start_anew(own_redis, own_store, tmp_path):
    def replication_id():
        with redis.Redis.from_url(own_redis.url) as client:
            return client.info("replication")["master_replid"]

    def back_up():
        client = programs.redis_server().with_name("redis-cli")
        subprocess.run([client, "-u", own_redis.url, "--rdb", tmp_path / "copy.rdb"], check=True, capture_output=True)

    configure(own_redis, repl_diskless_sync_delay=0)
    learn(own_store, RYE)
    (follower := Follower(own_store)).catch_up()
    for event, post in (back_up, SUSHI), (own_redis.restart, FIRE):
        before = replication_id()
        event()
        assert replication_id() != before
        learn(own_store, post)
        changes = follower.step()
        assert (changes.from_scratch, changes.entries) == (False, [post.entry()])


def test_a_snapshot_that_is_loaded_into_the_running_server_is_noticed(redis_store, client):
    learn(redis_store, RYE)
    snapshot = {key: client.dump(key) for key in client.scan_iter()}
    learn(redis_store, SUSHI)
    (follower := Follower(redis_store)).catch_up()
    client.flushall()
    for key, value in snapshot.items():
        client.restore(key, 0, value)
    learn(redis_store, FIRE)
    assert follower.catch_up().keys() == {"1", "3"}


def test_a_reader_starts_anew_once_redis_has_forgotten_the_last_write_that_it_saw(redis_store, client, monkeypatch):
    monkeypatch.setattr("tagstream.stores.base.HISTORY_KEPT", 2)
    followers = []
    for number in range(4):
        learn(redis_store, Post(str(number), "rye", ["food"]))
        followers.append(Follower(redis_store))
        followers[-1].catch_up()
    assert [follower.step().from_scratch for follower in followers] == [True, False, False, False]
    assert client.llen("tagstream:site:s:writes") == 2


def test_a_user_with_too_few_rights_is_told_the_rule(own_redis, closed_later):
    with redis.Redis.from_url(own_redis.url) as client:
        for rule in ("+info +@scripting", "+info +@scripting +@read", "+@all -@dangerous"):
            client.execute_command(f"ACL SETUSER limited reset on >s3cret ~tagstream:* {rule}")
            with pytest.raises(InvalidSetting, match=re.escape(USER_RULE)):
                learn(closed_later(RedisStore(f"redis://limited:s3cret@127.0.0.1:{own_redis.port}")), RYE)


def test_after_a_wipe_followers_start_anew_and_the_learner_is_told(redis_store, client):
    learn_at(redis_store, [RYE], {0: (0, 1)})
    early, late = Follower(redis_store), Follower(redis_store)
    assert early.catch_up().keys() == late.catch_up().keys() == {"1"}
    client.flushall()
    client.script_flush()
    assert early.catch_up() == {}
    with pytest.raises(PositionMoved):
        learn_at(redis_store, [SUSHI], {0: (1, 2)})
    learn(redis_store, SUSHI, FIRE)
    assert late.catch_up().keys() == {"2", "3"}


def test_running_out_of_memory_keeps_each_batch_whole(own_redis, own_store):
    with redis.Redis.from_url(own_redis.url) as client:
        configure(own_redis, maxmemory=client.info()["used_memory"] + 1_000_000)
    batches = [[Post(f"{n}-{i}", f"a{n}-{i} b{n}-{i}", ["food"]) for i in range(200)] for n in range(100)]

    def fill():
        for n, batch in enumerate(batches):
            learn_at(own_store, batch, {0: (n, n + 1)})

    with pytest.raises(Unavailable, match="maxmemory"):
        fill()
    done = offsets(own_store)[0]
    assert centroids_in(own_redis.url) == sums(post for batch in batches[:done] for post in batch)
    assert len(Follower(own_store).catch_up()) == 200 * done

    configure(own_redis, maxmemory=0)
    learn_at(own_store, batches[done], {0: (done, done + 1)})
    assert own_store.size(MODEL).posts == 200 * (done + 1)


def test_a_full_redis_still_lets_us_read_and_remove(own_redis, own_store):
    learn(own_store, RYE)
    put(own_store, "s", "t", {"a": b"1", "b": b"2", "c": b"3"})
    configure(own_redis, maxmemory=1)
    with pytest.raises(Unavailable, match="maxmemory"):
        put(own_store, "s", "t", {"a": None, "d": b"4"})
    put(own_store, "s", "t", {"b": None})
    assert own_store.write(expected={("s", "t"): {"c": b"3"}}, records={("s", "t"): {"c": None}})
    assert (own_store.scan("s", "t"), own_store.size(MODEL)) == ([("a", b"1")], Size(1, 1))
    own_store.drop(MODEL)
    put(own_store, "s", "t", {"a": None})
    with redis.Redis.from_url(own_redis.url) as client:
        assert sorted(client.scan_iter()) == [b"tagstream:format", b"tagstream:notices"]


def test_too_few_replicas_is_passing_trouble(own_redis, own_store):
    configure(own_redis, min_replicas_to_write=1)
    with pytest.raises(Unavailable, match="replicas"):
        learn(own_store, RYE)


def test_a_write_that_times_out_may_be_repeated(own_redis, closed_later):
    store = closed_later(RedisStore(own_redis.url + "?socket_timeout=0.3"))
    with redis.Redis.from_url(own_redis.url) as client:
        client.client_pause(10_000, all=False)
        with pytest.raises(Unavailable, match="Timeout"):
            learn_at(store, [RYE], {0: (0, 1)})
        client.client_unpause()
    with suppress(PositionMoved):
        learn_at(store, [RYE], {0: (0, 1)})
    assert (offsets(store), centroids_in(own_redis.url)) == ([1, 0], sums([RYE]))


def test_a_redis_that_may_evict_is_refused(own_redis):
    configure(own_redis, maxmemory="1gb", maxmemory_policy="allkeys-lru")
    with pytest.raises(InvalidSetting, match="noeviction"):
        RedisStore(own_redis.url)


def test_a_password_is_taken_from_the_url_or_apart_and_is_never_shown(tmp_path, closed_later):
    with RedisServer(tmp_path, config={"requirepass": PASSWORD}) as server:
        place = f"127.0.0.1:{server.port}"
        learn(closed_later(RedisStore(server.url)), RYE)
        assert closed_later(RedisStore(f"redis://:old@{place}", PASSWORD)).sites() == ["s"]
        mistakes = [
            (f"redis://{place}", None, "needs a password"),
            (f"redis://{place}", "s3cret-wrong", "refused the user name or password"),
            (f"redis://nobody:s3cret@{place}", None, "refused the user name or password"),
            (f"redis://:{PASSWORD}@{place}", None, "percent-encoded"),
            (f"redis://:s3cret@{place}/zero", None, "must look like"),
            (f"redis://:s3cret@{place}?colour=red", None, "must look like"),
            (f":s3cret@{place}", None, "must look like"),
            (f"redis://{place}/99", PASSWORD, "DB index"),
        ]
        for url, password, message in mistakes:
            with pytest.raises(InvalidSetting, match=message) as caught:
                RedisStore(url, password)
            assert "s3cret" not in "".join(traceback.format_exception(caught.value))
        server.kill()
        with pytest.raises(Unavailable) as caught:
            RedisStore(server.url)
        assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_a_newer_format_is_refused_on_opening_and_by_a_store_already_open(redis_store, redis_url, client):
    learn(redis_store, RYE)
    assert client.incr("tagstream:format") == FORMAT_VERSION + 1
    calls = [
        lambda: RedisStore(redis_url),
        lambda: learn(redis_store, SUSHI),
        lambda: redis_store.changes(MODEL, Cursor()),
        lambda: put(redis_store, "s", "t", {"a": b"1"}),
        lambda: redis_store.drop(MODEL),
    ]
    for call in calls:
        with pytest.raises(InvalidSetting, match="upgrade Tagstream"):
            call()
    assert centroids_in(redis_url) == sums([RYE])


def test_a_damaged_entry_is_named_as_such(redis_store, client):
    learn(redis_store, RYE)
    client.hset("tagstream:site:s:ledger", "1", b"\xff\xff")
    for call in (lambda: learn(redis_store, RYE), lambda: redis_store.changes(MODEL, Cursor())):
        with pytest.raises(DamagedState, match="damaged"):
            call()
