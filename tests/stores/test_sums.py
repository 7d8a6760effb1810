"""Seeded histories, each checked on both stores against a plain count."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import redis

from tagstream.fingerprint import Fingerprint, fingerprint_of_ledger
from tagstream.stores.base import Size
from tests.stores.oracle import (
    MODEL,
    Follower,
    Post,
    centroids_in,
    learn,
    random_post,
    sums,
    sums_of_entries,
    survivors,
)

seeded = pytest.mark.parametrize("seed", range(15))


def digest(counts):
    fingerprint = Fingerprint()
    for (tag, term), count in counts.items():
        fingerprint.add_centroid(tag, [(term, count)])
    return str(fingerprint)


def assert_holds(store, expected):
    assert sums_of_entries(Follower(store, limit=7).catch_up().values()) == expected
    assert store.size(MODEL) == Size(expected["", ""], len({tag for tag, _ in expected if tag}))
    assert store.fingerprint(MODEL) == digest(expected)


@pytest.fixture
def check(sqlite_store, redis_store, redis_url):
    """Delivers posts to each store in batches of its own, and expects the sums of a history."""

    def check(random, delivered, history):
        expected = sums(survivors(history))
        for store in (sqlite_store, redis_store):
            rest = delivered
            while rest:
                size = random.randint(1, 25)
                learn(store, *rest[:size])
                rest = rest[size:]
            assert_holds(store, expected)
        assert centroids_in(redis_url) == dict(expected)

    return check


@seeded
def test_edits_deletions_and_stale_versions_in_turn(check, seed):
    random = Random(seed)
    history = [random_post(random, 20)._replace(version=random.choice([None, *range(4)])) for _ in range(120)]
    check(random, history, history)


@seeded
def test_versions_make_order_and_repeats_irrelevant(check, seed):
    random = Random(seed)
    history = [random_post(random, 20)._replace(version=n) for n in range(80)]
    delivered = history + random.choices(history, k=60)
    random.shuffle(delivered)
    check(random, delivered, history)


@seeded
def test_so_do_offsets_on_the_topic_at_equal_or_absent_versions(check, seed):
    random = Random(seed)
    version = random.choice([None, 1])
    history = [random_post(random, 20)._replace(version=version, offset=n) for n in range(80)]
    delivered = history + random.choices(history, k=60)
    random.shuffle(delivered)
    check(random, delivered, history)


@seeded
def test_a_topic_read_again_from_any_point_changes_nothing(check, seed):
    random = Random(seed)
    versions = [None, *range(4)]
    history = [random_post(random, 15)._replace(version=random.choice(versions), offset=n) for n in range(80)]
    start = random.randrange(60)
    check(random, history + history[start : start + 20], history)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("versions", [[None], [1], [0, 1, 2]])
def test_live_changes_outlast_replays_however_the_topic_is_read_again(check, seed, versions):
    random, ways = Random(seed), ["live", "replay", "replay", "overwrite", None]
    history = [
        random_post(random, 15)._replace(version=random.choice(versions), offset=n, came=random.choice(ways))
        for n in range(80)
    ]
    start = random.randrange(60)
    check(random, history + history[start:], history)


def test_deleting_every_post_leaves_no_count_behind(check):
    random = Random(0)
    history = [random_post(random, 30) for _ in range(100)] + [Post(str(n), deleted=True) for n in range(30)]
    check(random, history, [])


def test_fingerprints_differ_whenever_sums_do():
    random = Random(0)
    ledgers = [[random_post(random, 9) for _ in range(2)] for _ in range(500)]
    # The same totals by tag and by term, paired the other way.
    ledgers += [[Post("1", a, ["food"]), Post("2", b, ["🍞"])] for a, b in (("rye", "food"), ("food", "rye"))]
    pairs = {(frozenset(sums(posts).items()), fingerprint_of_ledger(map(Post.entry, posts))) for posts in ledgers}
    assert len(pairs) == len({counts for counts, _ in pairs}) == len({fingerprint for _, fingerprint in pairs})


def test_a_follower_ends_with_an_exact_copy_under_concurrent_writers(store, open_store):
    random = Random(0)
    history = [random_post(random, 40)._replace(version=n) for n in range(600)]

    def write(own, posts):
        for start in range(0, len(posts), 5):
            learn(own, *posts[start : start + 5])

    follower = Follower(open_store(), limit=3)
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, own, history[n::3]) for n, own in enumerate([store, store, open_store()])]
        while not all(writer.done() for writer in writers):
            follower.step()
    for writer in writers:
        writer.result()
    assert follower.catch_up() == {post.id: post.entry() for post in survivors(history)}
    assert_holds(store, sums(survivors(history)))


@seeded
def test_the_fingerprint_of_redis_is_that_of_one_moment_though_written_between_reads(redis_store, monkeypatch, seed):
    random = Random(seed)
    history = [random_post(random, 15) for _ in range(30)]
    learn(redis_store, *history)
    read, reads = redis_store._changes_and_centroids, []

    def write_then_read(*arguments):
        reads.append(arguments)
        if len(reads) == 3 and seed % 3 == 0:
            redis_store.drop(MODEL)
            history.clear()
        history.extend(random_post(random, 15) for _ in range(3))
        learn(redis_store, *history[-3:])
        return read(*arguments)

    monkeypatch.setattr("tagstream.stores.redis._CENTROIDS_AT_ONCE", 2)
    monkeypatch.setattr(redis_store, "_changes_and_centroids", write_then_read)
    assert redis_store.fingerprint(MODEL) == digest(sums(survivors(history)))
    assert len(reads) >= 3


def test_a_wrong_count_in_redis_shows_in_its_fingerprint(redis_store, redis_url):
    learn(redis_store, Post("1", "rye", ["food"]))
    right = redis_store.fingerprint(MODEL)
    with redis.Redis.from_url(redis_url) as client:
        client.hincrby("tagstream:site:s:centroid:food", "rye")
    assert redis_store.fingerprint(MODEL) != right
