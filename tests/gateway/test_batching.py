import asyncio
from types import SimpleNamespace

import pytest

from tagstream.errors import Unavailable
from tagstream_services.gateway.batching import SuggestBatcher, WriteBatcher
from tagstream_services.gateway.settings import MAX_WAITING_EVENTS
from tests.kafka.pipeline import post


def write_batcher(send):
    return WriteBatcher(SimpleNamespace(send=lambda topic, events: send(events) or {}))


def together(calls):
    async def gather():
        return await asyncio.gather(*calls(), return_exceptions=True)

    return asyncio.run(gather())


def test_concurrent_suggest_requests_make_one_call_for_each_site():
    calls = []

    class Echo:
        def suggest(self, site, texts, chosen, **_):
            calls.append((site, texts))
            return texts

    batcher, requests = SuggestBatcher(Echo()), [("a", "1"), ("b", "2"), ("a", "3")]
    assert together(lambda: [batcher.suggest(site, text, (), 5, False) for site, text in requests]) == ["1", "2", "3"]
    assert calls == [("a", ["1", "3"]), ("b", ["2"])]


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
        asyncio.run(write_batcher(list).write([post(1)] * (MAX_WAITING_EVENTS + 1)))
