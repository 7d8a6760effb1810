"""The learner's stage on real Redis, with the interleavings that a running group produces only by chance."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from tagstream.messages_pb2 import Candidates, Tokens
from tagstream.stores.redis import RedisStore
from tagstream_services.kafka.learning import Learning
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.kafka.stage import Outcome, OutOfStep
from tagstream_services.learner import entries_by_site as entries_by_model
from tagstream_services.models import Models, swap_models
from tagstream_services.tokenizer import Tokenizer
from tests.kafka.pipeline import post
from tests.kafka.toy_services import entries_by_site, tokenize


@pytest.fixture
def learner(kafka, redis_url):
    with closing(RedisStore(redis_url)) as store:
        yield Learning(KafkaSettings(kafka), store, entries_by_site, tokenize)


def handled(learner, *events, start=0):
    values = (Candidates(tokens=Tokens(event=event, terms=event.text)).SerializeToString() for event in events)
    records = [SimpleNamespace(partition=0, offset=offset, value=value) for offset, value in enumerate(values, start)]
    outcome = Outcome("learner")
    learner.handle(records, outcome)
    return outcome


def test_a_learner_that_wakes_with_an_old_batch_writes_nothing(learner):
    frozen = handled(learner, post(1))
    handled(learner, post(1), post(1, deleted=True)).finish()
    with pytest.raises(OutOfStep):
        frozen.finish()
    assert learner.store.positions() == {0: 2}
    assert learner.store.size("default").posts == 0


@pytest.mark.parametrize("start", [0, 2])
def test_a_batch_must_begin_where_redis_stands(learner, start):
    handled(learner, post(1)).finish()
    with pytest.raises(OutOfStep):
        handled(learner, post(2), start=start)


def test_candidates_from_before_a_rebuild_reach_the_model_that_now_serves(learner):
    swap_models(learner.store, "default", Models("default"), Models("default#new", "default"))
    real = Learning(learner.settings, learner.store, entries_by_model, Tokenizer(learner.store))
    handled(real, post(1)).finish()
    assert learner.store.size("default#new").posts == 1
