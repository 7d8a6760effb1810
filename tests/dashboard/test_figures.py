"""What the dashboard makes of offsets, the ledger and the model."""

from contextlib import closing
from xml.etree import ElementTree

import pytest

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Tags
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.gateway.dashboard import tags
from tagstream_services.gateway.dashboard.charts import draw_charts
from tagstream_services.monitoring.counters import (
    INTERVAL_SECONDS,
    POINTS,
    Timeline,
    add_counts,
    latency_bin,
    time_slot,
)
from tagstream_services.runtime.kafka.activity import LoadEstimator
from tagstream_services.runtime.kafka.cluster import Progress
from tagstream_services.sites.replica import Replica

MODEL = ModelId("s")


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        yield store


def learn(store, posts, first=0):
    entries = [Entry(id=str(n), terms=terms, tags=Tags(names=names)) for n, (terms, *names) in enumerate(posts, first)]
    store.write(entries={MODEL: entries})


@pytest.mark.parametrize(
    ("samples", "state", "rate"),
    [
        ([(0, 0, 0), (4, 0, 0), (8, 0, 0)], "idle", 0),
        ([(0, 0, 90), (4, 400, 90), (8, 800, 90)], "flowing", 100),
        ([(0, 0, 90), (4, 4, 90), (8, 8, 90)], "behind", 1),
        ([(0, 0, 0), (4, 4, 0), (8, 8, 90)], "flowing", 1),  # a burst
        ([(0, 0, 0), (2, 50, 1), (4, 50, 1), (8, 50, 1)], "stuck", 0),
        ([(0, 0, 0), (4, 0, 0), (8, 0, 5)], "idle", 0),  # they have only just come
        ([(0, 0, 5), (8, 0, 5), (10, 5, 0)], "flowing", 0.5),
        ([(0, 0, 5), (600, 900, 5)], "idle", None),  # no poll in between
    ],
)
def test_a_service_is_judged_by_its_offsets(samples, state, rate):
    estimator = LoadEstimator()
    for time, done, waiting in samples:
        (load,) = estimator.update(time, {"scorer": Progress(done, waiting)})
    assert (load.state, load.rate) == (state, rate)


def test_rising_tags_beat_their_past_and_new_ones_have_none(store):
    learn(store, [("x", "steady", *["Comet"] * (n % 100 == 0), *["fading"] * (n % 2)) for n in range(1800)])
    learn(store, [("x", "steady", *["Comet"] * (n < 20), *["novel"] * (n > 196)) for n in range(200)], 1800)
    (replica := Replica(store, MODEL)).catch_up()
    rising, new = [{"tag": "Comet", "posts": 20, "before": 18, "times": 10}], [{"tag": "novel", "posts": 3}]
    assert tags.tag_trends(replica) == tags.Trends(200, rising, new, before=1800, all_rising=1, all_new=1)
    assert replica.model.tag_use(" comet") == ("Comet", 38)


def test_the_steepest_and_newest_tags_are_listed_and_all_are_counted(store):
    names = [f"tag{n}" for n in range(12)]
    learn(store, [("x", "steady", *names * (n < 9)) for n in range(1800)])
    learn(store, [("x", "steady", *names[n // 4 :], *[f"new{n}"] * (n < 10)) for n in range(200)], 1800)
    (replica := Replica(store, MODEL)).catch_up()
    trends = tags.tag_trends(replica)
    assert [(row["tag"], row["times"]) for row in trends.rising] == [(f"tag{n}", 4 * n + 4) for n in range(11, 3, -1)]
    assert [row["tag"] for row in trends.new] == [f"new{n}" for n in range(9, 1, -1)]
    assert (trends.all_rising, trends.all_new) == (12, 10)


@pytest.mark.parametrize("span", INTERVAL_SECONDS)
def test_a_chart_has_the_step_that_is_under_way_and_no_line_where_nothing_was_measured(store, monkeypatch, span):
    step = INTERVAL_SECONDS[span]
    monkeypatch.setattr("time.time", lambda: 1000 * step + 3.5)
    counts = {"events": 60, "tests": 60, "first_right": 30, latency_bin(8): 60}
    store.transact(lambda write: add_counts(write, "s", {time_slot(span, 1000 * step): counts}))
    assert Timeline(store, "s", span).rates() == [0] * POINTS + [20]
    assert all(draw_charts(Timeline(store, "s", span)).values())

    store.transact(lambda write: add_counts(write, "s", {time_slot(span, 950 * step): counts}))
    assert Timeline(store, "s", span).rates()[-51] == 60 / step
    quality = ElementTree.fromstring(draw_charts(Timeline(store, "s", span))["quality"])
    assert [dot.get("r") for dot in quality.findall(".//{*}circle")] == ["3"] * 4
    assert not [path for path in quality.findall(".//{*}path") if "reactive" in path.get("class")]


def test_strongest_words_follow_the_newest_posts_of_the_ledger(store, monkeypatch):
    monkeypatch.setattr(tags, "RECENT_POSTS", 5)
    recent = tags.RecentWords(store, MODEL)
    strongest = lambda: [word["word"] for word in recent.strongest("BREAD")]  # noqa: E731
    assert strongest() == []
    learn(store, [("ancient", "bread"), ("tea", "tea"), ("_the best yeast -ast", "bread"), ("best yeast rye", "bread")])
    learn(store, [("best tea", "tea"), ("best tea", "tea")], 4)
    assert strongest() == ["yeast", "rye", "best"]
    store.write(entries={MODEL: [Entry(id="3")]})
    assert strongest() == ["yeast", "best"]
    learn(store, [("best", "tea")] * 3, 6)
    assert strongest() == []
    store.drop(MODEL)
    learn(store, [("spelt", "bread")])
    assert strongest() == ["spelt"]
