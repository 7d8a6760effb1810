"""Batching concurrent suggest requests: one call of the model for all that wait."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tagstream.events import Content
from tagstream.suggestions import Suggestions
from tagstream_services.gateway.protocol import Problem
from tagstream_services.gateway.settings import MAX_WAITING_COSTLY_REQUESTS
from tagstream_services.runtime.suggester import Suggester

MAX_LOOP_COST = 20_000  # of a request that is answered on the event loop: about 5,000 characters, and no encoder
MAX_TURN_COST = 200_000  # of a site's costlier requests in one call: four posts for an encoder
_BUSY_SECONDS = 0.001  # between tries of a model that is being changed

_Group = tuple[str, int, bool]  # what the requests of one call share: the site, `limit` and `explain`


class _Request(NamedTuple):
    group: _Group
    content: Content
    chosen: Sequence[str]
    rejected: Sequence[str]
    cost: int
    done: asyncio.Future[Suggestions]


class SuggestBatcher:
    """Batches what arrives in one turn of the event loop. While requests come singly, each is answered at once.

    The call runs on the loop: it is shorter than handing it to a thread and back. Costly requests go to a thread,
    where sites take turns. While a site's model is being changed, its requests wait and all others go on.
    """

    def __init__(self, suggester: Suggester) -> None:
        self._suggester = suggester
        self._waiting: dict[_Group, list[_Request]] = {}
        self._arrivals = 0  # in this turn of the loop, without the costly ones
        self._last_came_alone = False
        self._costly: dict[str, deque[_Request]] = {}  # by site, in the order of their turns
        self._thread = ThreadPoolExecutor(1, "suggester")
        self._taking_turns: asyncio.Task[None] | None = None

    def suggest(
        self,
        site: str,
        content: Content,
        chosen: Sequence[str],
        limit: int,
        explain: bool,
        rejected: Sequence[str] = (),
    ) -> asyncio.Future[Suggestions]:
        """Raises a `Problem` if too many of the site's costly requests are waiting."""
        loop, group = asyncio.get_running_loop(), (site, limit, explain)
        cost = self._suggester.request_cost(site, content)
        request = _Request(group, content, chosen, rejected, cost, loop.create_future())
        if request.cost > MAX_LOOP_COST:
            if len(queue := self._costly.setdefault(site, deque())) >= MAX_WAITING_COSTLY_REQUESTS:
                raise Problem(429, f"the limit is {MAX_WAITING_COSTLY_REQUESTS} costly requests waiting at once")
            queue.append(request)
            self._taking_turns = self._taking_turns or loop.create_task(self._answer_costly())
            return request.done
        self._arrivals += 1
        if self._arrivals == 1:
            loop.call_soon(self._count_arrivals)
        if group in self._waiting:
            self._waiting[group].append(request)
        else:
            self._waiting[group] = [request]
            if self._arrivals == 1 and self._last_came_alone:
                self._answer_waiting(group)
            else:
                loop.call_soon(self._answer_waiting, group)
        return request.done

    def close(self) -> None:
        self._thread.shutdown()

    def _count_arrivals(self) -> None:
        self._last_came_alone, self._arrivals = self._arrivals == 1, 0

    def _answer_waiting(self, group: _Group) -> None:
        if isinstance(outcome := self._call_model(self._waiting[group]), BlockingIOError):
            asyncio.get_running_loop().call_later(_BUSY_SECONDS, self._answer_waiting, group)
        else:
            _answer(self._waiting.pop(group), outcome)

    async def _answer_costly(self) -> None:
        while self._costly:
            site, queue = next(iter(self._costly.items()))
            turn = [queue.popleft()]
            cost = turn[0].cost
            while queue and queue[0].group == turn[0].group and cost < MAX_TURN_COST:
                turn.append(queue.popleft())
                cost += turn[-1].cost
            outcome = await asyncio.get_running_loop().run_in_executor(self._thread, self._call_model, turn)
            if isinstance(outcome, BlockingIOError):
                queue.extendleft(reversed(turn))
                await asyncio.sleep(_BUSY_SECONDS)
            else:
                _answer(turn, outcome)
            if self._costly.pop(site):
                self._costly[site] = queue
        self._taking_turns = None

    def _call_model(self, requests: list[_Request]) -> list[Suggestions] | Exception:
        site, limit, explain = requests[0].group
        texts, bodies, categories = zip(*[request.content for request in requests], strict=True)
        chosen, rejected = [request.chosen for request in requests], [request.rejected for request in requests]
        try:
            return self._suggester.suggest(
                site,
                texts,
                chosen,
                bodies=bodies,
                categories=categories,
                rejected=rejected,
                limit=limit,
                explain=explain,
                blocking=False,
            )
        except Exception as error:
            return error


def _answer(requests: list[_Request], outcome: list[Suggestions] | Exception) -> None:
    for place, request in enumerate(requests):
        if request.done.cancelled():
            continue
        if isinstance(outcome, Exception):
            request.done.set_exception(outcome)
        else:
            request.done.set_result(outcome[place])
