"""What the recorder counts and keeps, on both stores."""

import random
import uuid
from contextlib import closing
from itertools import count

import pytest
from prometheus_client import REGISTRY

from tagstream.errors import Unavailable
from tagstream.evaluation.scorecard import LATEST, Scorecard
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Arrival, Entry, Result, Suggestion
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.monitoring import counters, feed
from tagstream_services.monitoring.recorder import Recorder, SizeExporter
from tagstream_services.sites.policy import change_policy
from tests.kafka.pipeline import post
from tests.publisher.publishing import publish


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    made = SqliteStore(tmp_path) if request.param == "sqlite" else RedisStore(request.getfixturevalue("redis_url"))
    with closing(made):
        yield made


@pytest.fixture
def site():
    """Metrics last as long as the process."""
    return uuid.uuid4().hex


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


def result(post_id, suggested="", tags=("a",), site="s", held_out=True, **fields):
    """Each letter of `suggested` is a tag, and a capital is a selected one."""
    suggestions = [Suggestion(tag=tag, confidence=0.5, selected=tag.isupper()) for tag in suggested]
    return Result(event=post(post_id, tags=tags, site=site, **fields), suggestions=suggestions, held_out=held_out)


def record(store, *batches):
    """As the embedded runtime does, with a new process for each batch."""
    for batch in batches:
        (recorder := Recorder(store, batch[0].event.site)).observe(batch)
        recorder.write()
        publish(store, batch)


def metric(name, site, **labels):
    return REGISTRY.get_sample_value(f"tagstream_{name}", {"site": site, **labels})


def slot_key(tag):
    return counters.tag_slot(tag).key


def texts(store):
    return [entry["text"] for entry in feed.read_feed(store, "s")]


def stored(store):
    return b"".join(content for _, content in store.scan("s", counters.LIVE))


def test_several_deciders_add_up_to_a_replays_scorecard(store, site):
    rng, scorecard = random.Random(1), Scorecard()
    some = lambda most: rng.sample("abcdefg", rng.randrange(most))  # noqa: E731
    results = [result(n, some(6), some(4) if n % 7 else None, site, held_out=n % 5 > 0) for n in range(300)]
    deciders = [Recorder(store, site) for _ in range(3)]
    for start in range(0, 300, 20):
        deciders[start % 3].observe(results[start : start + 20])
        record(store, [result(start, "z", site="other")])
    for decider in deciders:
        decider.write()

    scorecard.add(results)
    tests = (figures := scorecard.figures())["tested"]
    expected = {name: figures[name] for name in ("precision_at_1", "recall_at_5", "abstained")}
    assert counters.accuracy(*counters.read_counts(store, site, [counters.TESTS])) == pytest.approx(
        expected | {"tests": tests}
    )
    sums = [metric(f"{name}_total", site) for name in ("tests", "first_right", "recall", "abstentions")]
    assert sums == pytest.approx([tests, *(share * tests for share in expected.values())])


def test_people_keep_or_drop_what_was_suggested_while_the_post_was_untagged(store, site):
    untagged = [result(1, "ABc", None, site), result(2, "A", None, site)]
    tagged = [result(1, "X", ["a", "c", "x"], site), result(2, "A", [], site), result(3, "AB", ["a"], site)]
    record(store, untagged, tagged, [result(1, "AB", ["a", "b"], site, held_out=False)])
    kept = {
        shown: (metric("kept_tags_total", site, shown=shown), metric("selected_tags_total", site, shown=shown))
        for shown in ("true", "false")
    }
    assert kept == {"true": (1, 3), "false": (1, 2)}
    assert metric("tests_total", site) == 2
    (of_a,) = counters.read_counts(store, site, [counters.tag_slot("A")])
    assert of_a == {"selected": 3, "kept": 2, "chosen": 2, "found": 1}


def test_a_redelivered_post_was_not_shown_its_own_suggestions(store, site):
    tagged = [result(1, "A", site=site, arrival=Arrival(time_ms=5, partition=0, offset=5))]
    publish(store, tagged)
    Recorder(store, site).observe(tagged)
    assert [metric("selected_tags_total", site, shown=shown) for shown in ("true", "false")] == [0, 1]


def test_a_fast_stream_is_judged_whole_and_the_latest_posts_are_exact(store, site):
    recorder = Recorder(store, site, clock := Clock())
    for right in (2000, 1500, 1250):
        recorder.observe([result(n, "ab"[n >= right], site=site) for n in range(2000)], clock.now - 0.1)
    recorder.write()
    record(store, [result(n, "a", site=site) for n in range(100)])
    (interval,) = counters.read_counts(store, site, [counters.time_slot("10m", clock.now)])
    assert (interval["events"], interval["tests"], interval["first_right"]) == (6000, 6000, 4750)
    assert counters.latency_percentile(interval, 0.5) == pytest.approx(100, rel=0.1)
    latest = counters.outcome_counts(counters.read_latest(store, site, counters.TESTS))
    assert (latest["tests"], latest["first_right"]) == (1000, 150 + 100)


def test_tags_of_one_slot_keep_their_own_counts(store):
    by_key = {}
    first, second = next(
        (by_key[key], tag) for tag in map(str, count()) if by_key.setdefault(key := slot_key(tag), tag) != tag
    )
    record(store, [result(1, tags=[first]), result(2, tags=[second])], [result(3, tags=[first])])
    found = counters.read_counts(store, "s", [counters.tag_slot(first), counters.tag_slot(second)])
    assert found == [{"chosen": 2}, {"chosen": 1}]


def test_a_post_with_a_tags_old_name_agrees_with_a_suggestion_of_the_new_one(store):
    record(store, [result(1, "A", None)])
    change_policy(store, "s", lambda policy: policy.alias("a", "b").alias("b", "c"))
    record(store, [result(1, "C", ["b"]), result(2, "C", ["a", "b"])])
    assert counters.read_counts(store, "s", [counters.tag_slot("c")]) == [
        {"chosen": 2, "found": 2, "selected": 2, "kept": 2}
    ]
    assert feed.read_feed(store, "s")[0]["tags"] == [{"tag": "c", "suggested": True}]


@pytest.mark.parametrize("damage", [b"{", b"{}", b"[1]", b"[0, 7]", b"null"])
def test_damaged_figures_start_again(store, damage):
    store.write(records={("s", counters.LIVE): {"recent": damage, "recent/latest": damage}})
    record(store, [result(1, "a")])
    (overall,), latest = (
        counters.read_counts(store, "s", [counters.TESTS]),
        counters.read_latest(store, "s", counters.TESTS),
    )
    assert overall["tests"] == len(latest) == 1


def test_old_posts_leave_the_latest_and_storage_stops_growing(store):
    recorder, sizes = Recorder(store, "s", clock := Clock()), []
    for step in range(260):
        recorder.observe([result(f"{step}/{n}", "a" if step < 100 else "b") for n in range(20)])
        recorder.write()
        sizes.append(store.count("s", counters.LIVE))
        clock.now += 7 * counters.INTERVAL_SECONDS["30d"]
    assert sizes[130] == sizes[-1]
    latest = counters.accuracy(counters.outcome_counts(counters.read_latest(store, "s", counters.TESTS)))
    assert (latest["tests"], latest["precision_at_1"]) == (LATEST, 0)
    assert counters.read_counts(store, "s", [counters.time_slot("30d", Clock.now)]) == [{}]
    assert len(texts(store)) == feed.LENGTH


def test_a_deleted_or_edited_text_leaves_the_store_and_no_stale_event_brings_it_back(store):
    record(store, [result(1, text="secret", version=2), result(2, text="typo"), result(3, text="stays", version=2)])
    assert texts(store) == ["stays", "typo", "secret"]
    record(store, [result(1, deleted=True, text="secret"), result(2, text="mended")])
    record(store, [result(1, text="secret", version=1)], [result(4, text="secret"), result(4, deleted=True)])
    assert texts(store) == ["mended", "stays"]
    record(store, [result(3, text="stale", version=1)])
    assert not any(word in stored(store) for word in (b"secret", b"typo", b"stale"))


def test_a_post_that_another_process_deleted_meanwhile_is_not_written(store):
    slow = Recorder(store, "s", Clock())
    slow.observe([result(1, text="first")])
    slow.write()
    slow.observe([result(2, text="secret")])
    record(store, [result(2, deleted=True)])
    slow.write()
    assert (texts(store), b"secret" in stored(store)) == (["first"], False)


def test_only_a_deletion_waits_for_the_store(store, monkeypatch):
    def refuse(**_):
        raise Unavailable("full")

    record(store, [result(1, text="secret")])
    recorder, deletion = Recorder(store, "s"), [result(1, deleted=True)]
    with monkeypatch.context() as patch:
        patch.setattr(store, "write", refuse)
        recorder.observe([result(2)])
        recorder.write()
        with pytest.raises(Unavailable):
            recorder.observe(deletion)
    recorder.observe(deletion)
    assert b"secret" not in stored(store)


def test_a_site_that_the_store_has_lost_leaves_the_metrics(store, site):
    store.write(entries={ModelId(site): [Entry(id="1")]})
    (sizes := SizeExporter(store, "decider")).export()
    assert metric("model_posts", site) == 0
    store.drop(ModelId(site))
    sizes.export()
    assert metric("model_posts", site) is None
