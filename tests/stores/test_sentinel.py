"""The Redis store behind Sentinel."""

import traceback
from contextlib import suppress

import pytest
import redis

from deploy.local.process import HOST
from tagstream.errors import InvalidSetting, Unavailable
from tagstream.stores.redis import RedisStore
from tests.chaos.replicated_redis import MASTER, ReplicatedRedis, SentinelServer
from tests.kafka.pipeline import eventually
from tests.stores.oracle import MODEL, Follower, Post, centroids_in, learn, sums

RYE, LOST, LATER = Post("1", "rye", ["food"]), Post("2", "lost", ["food"]), Post("3", "later", ["food"])


def test_the_store_leaves_a_replaced_master_and_only_a_reader_of_lost_writes_starts_anew(tmp_path, closed_later):
    with ReplicatedRedis(tmp_path, sentinels=1, down_after=1) as group:
        store, old = closed_later(RedisStore(group.url)), group.master
        learn(store, RYE)
        careful, hasty = Follower(store), Follower(store)
        careful.catch_up()
        eventually(lambda: centroids_in(group.other_than(old).url))
        group.isolate(old)
        learn(store, LOST)
        assert hasty.catch_up().keys() == {"1", "2"}

        def has_moved():
            with suppress(Unavailable):
                return store.size(MODEL).posts == 1

        eventually(has_moved)
        learn(store, LATER)
        assert (centroids_in(old.url), centroids_in(group.master.url)) == (sums([RYE, LOST]), sums([RYE, LATER]))
        assert (careful.step().from_scratch, hasty.step().from_scratch) == (False, True)
        assert careful.ledger.keys() == hasty.ledger.keys() == {"1", "3"}

        group.sentinels[0].kill()
        assert store.size(MODEL).posts == 2


def test_passwords_and_a_database_are_taken_from_the_url_and_mistakes_are_named(tmp_path, own_redis, closed_later):
    with redis.Redis.from_url(own_redis.url) as client:
        client.config_set("requirepass", "s3cret-data")
    watch = [f"sentinel monitor {MASTER} {HOST} {own_redis.port} 1", f"sentinel auth-pass {MASTER} s3cret-data"]
    with SentinelServer(tmp_path / "sentinel", [*watch, "requirepass s3cret-watch"]) as sentinel:
        down = SentinelServer(tmp_path, []).port
        hosts, signed = f"{HOST}:{down},{HOST}:{sentinel.port}", "?sentinel_password=s3cret-watch"
        learn(closed_later(RedisStore(f"redis+sentinel://:s3cret-data@{hosts}/{MASTER}/3{signed}")), RYE)
        assert RedisStore(f"redis://{HOST}:{own_redis.port}/3", "s3cret-data").sites() == ["s"]
        mistakes = [
            (f"{hosts}/{MASTER}?sentinel_password=s3cret-wrong", InvalidSetting, "right sentinel_password"),
            (f"{hosts}/{MASTER}", InvalidSetting, "right sentinel_password"),
            (f"{hosts}/{MASTER}{signed}", InvalidSetting, "needs a password"),
            (f"{hosts}/other{signed}", Unavailable, "Redis other of the sentinels .* master of that name"),
            (f":s3cret-data@{hosts}", InvalidSetting, "must look like"),
            (f":s3cret/data@{hosts}/{MASTER}", InvalidSetting, "must look like"),
            (f"{hosts},/{MASTER}{signed}", InvalidSetting, "must look like"),
            (f"{hosts}/{MASTER}{signed}&colour=red", InvalidSetting, "must look like"),
        ]
        for rest, error, message in mistakes:
            with pytest.raises(error, match=message) as caught:
                RedisStore(f"redis+sentinel://{rest}")
            assert "s3cret" not in "".join(traceback.format_exception(caught.value))
