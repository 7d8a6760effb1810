"""The learner's handler on real Redis, with the interleavings that a running group produces only by chance."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Candidates, Tokens
from tagstream.stores.redis import RedisStore
from tagstream_services.pipeline import LEARNER
from tagstream_services.runtime.kafka.positions import Position, PositionMoved, StoredPositions
from tagstream_services.runtime.kafka.sink_handler import SinkHandler
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.models import SiteModels, replace_models
from tests.kafka.pipeline import fresh_cluster, post

MODEL = ModelId("default")


@pytest.fixture
def store(redis_url):
    with closing(RedisStore(redis_url)) as store:
        yield store


@pytest.fixture
def learner(kafka, store):
    with closing(SinkHandler(LEARNER, Context(store), fresh_cluster(kafka))) as handler:
        yield handler


def records_of(events, start=0):
    values = (Candidates(tokens=Tokens(event=event, terms=event.text)).SerializeToString() for event in events)
    return [SimpleNamespace(partition=0, offset=n, timestamp=0, value=value) for n, value in enumerate(values, start)]


def handled(learner, *events, start=0):
    return learner.handle(records_of(events, start), {0: Position(start)})


def test_heavy_posts_are_written_a_few_at_a_time_and_titles_all_at_once(learner):
    heavy = records_of(post(number, "word " * 800, list(map(str, range(100)))) for number in range(400))
    parts = list(learner.split(heavy))
    assert [record for part in parts for record in part] == heavy
    assert max(map(len, parts)) < 20
    assert len(list(learner.split(records_of(map(post, range(500)))))) == 1


def test_a_learner_that_wakes_with_an_old_batch_writes_nothing(learner, store):
    frozen = handled(learner, post(1))
    learner.finish(handled(learner, post(1), post(1, deleted=True)))
    with pytest.raises(PositionMoved):
        learner.finish(frozen)
    assert StoredPositions(store, LEARNER).read([0]) == {0: Position(2)}
    assert store.size(MODEL).posts == 0


@pytest.mark.parametrize("start", [0, 2])
def test_a_batch_must_begin_where_redis_stands(learner, store, start):
    learner.finish(handled(learner, post(1)))
    with pytest.raises(PositionMoved):
        learner.finish(handled(learner, post(2), start=start))
    assert store.size(MODEL).posts == 1


def test_candidates_from_before_a_rebuild_reach_the_model_that_now_serves(learner, store):
    new = ModelId("default", "new")
    replace_models(store, SiteModels(MODEL), SiteModels(new, MODEL))
    learner.finish(handled(learner, post(1)))
    assert store.size(new).posts == 1
