import asyncio

import pytest

from tagstream.errors import Unavailable
from tagstream_services.gateway.asking import Asker
from tagstream_services.gateway.limits import MAX_WAITING_EVENTS
from tagstream_services.gateway.writing import Writer


def together(calls):
    async def gather():
        return await asyncio.gather(*calls(), return_exceptions=True)

    return asyncio.run(gather())


def test_concurrent_questions_make_one_call_for_each_site():
    calls = []

    class Echo:
        def suggest(self, site, texts, chosen, **_):
            calls.append((site, texts))
            return texts

    asker, questions = Asker(Echo()), [("a", "1"), ("b", "2"), ("a", "3")]
    assert together(lambda: [asker.ask(site, text, (), 5, False) for site, text in questions]) == ["1", "2", "3"]
    assert calls == [("a", ["1", "3"]), ("b", ["2"])]


def test_concurrent_writes_are_sent_as_one_and_in_order():
    sent = []
    writer = Writer(sent.append)
    together(lambda: [writer.write([number]) for number in range(50)])
    assert sent == [list(range(50))]


def test_a_failure_is_shared_with_all_who_wait_and_who_come_just_after():
    attempts = []

    def fail(events):
        attempts.append(events)
        raise Unavailable("away")

    writer = Writer(fail)
    answers = together(lambda: [writer.write([1] * 500) for _ in range(5)]) + together(lambda: [writer.write([1])])
    assert [type(answer) for answer in answers] == [Unavailable] * 6
    assert len(attempts) == 1


def test_the_backlog_is_bounded():
    with pytest.raises(Unavailable, match="faster"):
        asyncio.run(Writer(list).write([1] * (MAX_WAITING_EVENTS + 1)))
