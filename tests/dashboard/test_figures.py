"""What the dashboard makes of offsets, the ledger and the model."""

from contextlib import closing

import pytest

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Tags
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.gateway.dashboard import tags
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
    rising, new = [{"tag": "Comet", "posts": 20, "times": 10}], [{"tag": "novel", "posts": 3}]
    assert tags.tag_trends(replica) == tags.Trends(200, rising, new)
    assert replica.model.tag_use(" comet") == ("Comet", 38)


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
