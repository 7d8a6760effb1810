import asyncio
import threading

import pytest

from tagstream.errors import DamagedState
from tagstream_services.gateway.protocol import Problem
from tagstream_services.gateway.settings import MAX_WAITING_COSTLY_REQUESTS
from tagstream_services.gateway.suggest_batching import MAX_TURN_COST, SuggestBatcher


class Echo:
    """Answers each request with its text. A request with a body costs half a turn."""

    def __init__(self, before=lambda site: None):
        self.calls, self._before = [], before

    def request_cost(self, site, content):
        return MAX_TURN_COST // 2 if content[1] else 1

    def suggest(self, site, texts, chosen, **_):
        self._before(site)
        self.calls.append((site, "".join(texts)))
        return texts


def answers(suggester, requests, body=""):
    async def ask():
        batcher = SuggestBatcher(suggester)
        waiting = [batcher.suggest(site, (text, body, ""), (), 5, False) for site, text in requests]
        return await asyncio.gather(*waiting, return_exceptions=True)

    return asyncio.run(ask())


def test_concurrent_requests_make_one_call_for_each_site():
    assert answers(echo := Echo(), ["a1", "b2", "a3"]) == ["1", "2", "3"]
    assert echo.calls == [("a", "13"), ("b", "2")]


def answered_at_once(suggester, turns):
    """For the texts that arrive in each turn of the loop: those that did not wait for its end."""

    async def ask():
        batcher, at_once = SuggestBatcher(suggester), ""
        for texts in turns:
            waiting = [batcher.suggest("a", (text, "", ""), (), 5, False) for text in texts]
            at_once += "".join(answer.result() for answer in waiting if answer.done())
            await asyncio.sleep(0)
            assert await asyncio.gather(*waiting) == list(texts)
        return at_once

    return asyncio.run(ask())


def test_requests_are_answered_at_once_only_while_they_come_singly():
    assert answered_at_once(echo := Echo(), ["1", "2", "345", "67", "8", "9"]) == "239"
    assert [texts for _, texts in echo.calls] == ["1", "2", "3", "45", "67", "8", "9"]


def test_a_lone_request_waits_while_the_model_is_changed():
    busy = iter([False, True, True, False, False])

    def try_model(site):
        if next(busy):
            raise BlockingIOError

    assert answered_at_once(Echo(try_model), "123") == "3"


def test_sites_take_turns_with_costly_requests():
    assert answers(echo := Echo(), ["a1", "a2", "a3", "a4", "a5", "b6"], body="long") == list("123456")
    assert echo.calls == [("a", "12"), ("b", "6"), ("a", "34"), ("a", "5")]


def test_a_title_is_answered_while_a_costly_request_is_being_scored():
    started, may_end = threading.Event(), threading.Event()

    async def ask():
        batcher = SuggestBatcher(Echo(lambda site: site == "slow" and (started.set(), may_end.wait(30))))
        slow = batcher.suggest("slow", ("1", "long", ""), (), 5, False)
        await asyncio.to_thread(started.wait, 30)
        quick = await batcher.suggest("quick", ("2", "", ""), (), 5, False), slow.done()
        may_end.set()
        return *quick, await slow

    assert asyncio.run(ask()) == ("2", False, "1")


@pytest.mark.parametrize("body", ["", "long"])
def test_one_site_goes_on_while_the_model_of_another_is_changed(body):
    def busy(site):
        if site == "a" and not echo.calls:
            raise BlockingIOError

    echo = Echo(busy)
    assert answers(echo, ["a1", "b2"], body) == ["1", "2"]
    assert echo.calls == [("b", "2"), ("a", "1")]


@pytest.mark.parametrize("body", ["", "long"])
def test_a_failure_reaches_only_its_site(body):
    def fail(site):
        if site == "a":
            raise DamagedState("")

    assert list(map(type, answers(Echo(fail), ["a1", "b2"], body))) == [DamagedState, str]


def test_only_so_many_costly_requests_of_a_site_may_wait():
    full = ["a1"] * MAX_WAITING_COSTLY_REQUESTS
    assert answers(Echo(), [*full, "b2"], body="long")[-1] == "2"
    with pytest.raises(Problem, match="waiting at once"):
        answers(Echo(), [*full, "a2"], body="long")
