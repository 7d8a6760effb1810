import asyncio
from types import SimpleNamespace

import pytest

from tagstream.errors import DamagedState, Unavailable
from tagstream.events import MAX_TAGS
from tagstream.learning_cost import MAX_BATCH_COST, MAX_COUNTS, estimated_cost
from tagstream.messages_pb2 import Event, Tags, TextSettings
from tagstream_services.gateway.batching import WriteBatcher
from tagstream_services.gateway.settings import MAX_WAITING_EVENTS
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.runtime.suggester import ENCODER_COST
from tests.kafka.pipeline import post


def write_batcher(send):
    return WriteBatcher(SimpleNamespace(send=lambda topic, events: send(events) or {}))


def together(calls):
    async def gather():
        return await asyncio.gather(*calls(), return_exceptions=True)

    return asyncio.run(gather())


def test_concurrent_writes_are_sent_as_one_and_in_order():
    sent = []
    batcher = write_batcher(sent.append)
    together(lambda: [batcher.write([post(number)]) for number in range(50)])
    assert sent == [list(map(post, range(50)))]


def test_a_failure_is_shared_with_all_who_wait_and_who_come_just_after():
    attempts = []

    def fail(events):
        attempts.append(events)
        raise Unavailable("away")

    batcher = write_batcher(fail)
    answers = together(lambda: [batcher.write([post(1)] * 500) for _ in range(5)]) + together(
        lambda: [batcher.write([post(1)])]
    )
    assert [type(answer) for answer in answers] == [Unavailable] * 6
    assert len(attempts) == 1


def test_the_backlog_is_bounded():
    with pytest.raises(Unavailable, match="faster"):
        asyncio.run(write_batcher([].append).write([post(1)] * (MAX_WAITING_EVENTS + 1)))


def heavy_post(number, site="heavy"):
    return Event(site=site, id=str(number), text="word " * 800, tags=Tags(names=map(str, range(MAX_TAGS))))


def test_a_site_waits_for_one_turn_of_another_sites_bulk():
    sent, bulk = [], list(map(heavy_post, range(400)))
    batcher = write_batcher(sent.append)
    assert together(lambda: [batcher.write(bulk), batcher.write([post(1)])]) == [None, None]
    assert sent[1] == [post(1)]
    assert [event for batch in sent for event in batch if event.site == "heavy"] == bulk
    assert all(sum(map(estimated_cost, batch[:-1])) < MAX_BATCH_COST for batch in sent)


def test_a_site_that_fills_the_backlog_leaves_room_for_another():
    batcher, flood = write_batcher([].append), [post(1, site="flood")] * MAX_WAITING_EVENTS
    answers = together(lambda: [batcher.write(events) for events in (flood, flood[:1], [post(1)])])
    assert [type(answer) for answer in answers] == [type(None), Unavailable, type(None)]


def test_a_bulk_fails_whole_once_one_of_its_turns_has_and_other_sites_go_on():
    sent = []
    batcher = WriteBatcher(SimpleNamespace(send=lambda _, events: sent.append(events) or {"heavy": DamagedState("")}))
    answers = together(lambda: [batcher.write(list(map(heavy_post, range(400)))), batcher.write([post(1)])])
    assert [type(answer) for answer in answers] == [DamagedState, type(None)]
    assert (len(sent), batcher.unsent) == (2, 0)


def test_deleting_a_heavy_post_costs_what_learning_it_did(tmp_path):
    words = " ".join(f"word{number}" for number in range(400))
    heavy = Event(site="heavy", id="1", text=words, tags=heavy_post(1).tags)
    with Deployment(tmp_path).open(PIPELINE) as runtime:
        runtime.send(POSTS, [heavy])
        runtime.suggester.refresh("heavy")
        known, unknown = (runtime.suggester.cost(Event(site="heavy", id=one, deleted=True)) for one in "12")
    assert known - unknown == MAX_COUNTS + MAX_TAGS**2


def test_posts_with_long_bodies_take_short_turns():
    sent = []
    bulk = [Event(site="heavy", id=str(number), body="word " * 3000) for number in range(100)]
    batcher = write_batcher(sent.append)
    together(lambda: [batcher.write(bulk), batcher.write([post(1)])])
    assert (len(sent[0]) < 15, sent[1]) == (True, [post(1)])


def test_an_encoder_adds_to_the_cost_of_all_but_a_deletion(tmp_path, monkeypatch):
    def settings(_, model):
        return TextSettings(encoder="some/model" if model.site == "encoded" else "")

    def costs(site):
        runtime.suggester.refresh(site)
        events = Event(site=site, id="1", text="rye"), Event(site=site, id="1", deleted=True)
        return [*map(runtime.suggester.cost, events), runtime.suggester.request_cost(site, ("rye", "", ""))]

    monkeypatch.setattr("tagstream_services.runtime.suggester.text_settings", settings)
    with Deployment(tmp_path).open(PIPELINE) as runtime:
        extra = [more - less for more, less in zip(costs("encoded"), costs("without"), strict=True)]
    assert extra == [ENCODER_COST, 0, ENCODER_COST]
