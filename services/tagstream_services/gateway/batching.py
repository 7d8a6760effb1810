"""Batching concurrent writes: one write for all the events that wait."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, repeat
from typing import NamedTuple

from tagstream.errors import Unavailable
from tagstream.learning_cost import MAX_BATCH_COST, estimated_cost
from tagstream.messages_pb2 import Event
from tagstream_services.gateway.protocol import site_loading
from tagstream_services.gateway.settings import MAX_WAITING_EVENTS
from tagstream_services.monitoring import metrics
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime.background_refresh import SiteLoading
from tagstream_services.runtime.base import Runtime
from tagstream_services.runtime.steps import LARGEST_BATCH

_BACKOFF_SECONDS = 1.0
LOADING_SECONDS = 10.0  # the longest that a site's writes wait for its model
_LOADING_PAUSE_SECONDS = 0.05


_Queued = tuple[Event, asyncio.Future[None]]  # all events of one write have the same future


class _Wait(NamedTuple):
    retry_at: float
    give_up_at: float


class WriteBatcher:
    """Sends events to the pipeline's first topic. Use it from one event loop.

    Sites take turns, and each site's events go in the order of their arrival. A turn is as many events as fill a
    batch, by number or by `cost`. Short turns share a batch. A site that is loading waits, and others go on.
    """

    def __init__(self, runtime: Runtime, cost: Callable[[Event], int] = estimated_cost) -> None:
        self._runtime, self._cost = runtime, cost
        self._thread = ThreadPoolExecutor(1, "writer")  # its own, so that no slow read delays it
        self._queues: dict[str, deque[_Queued]] = {}  # by site, in the order of their turns; events leave once sent
        self.unsent = 0  # events that are not durable yet
        self._sending: asyncio.Task[None] | None = None
        self._failed_at: float | None = None
        self._loading: dict[str, _Wait] = {}  # by site

    @property
    def failing(self) -> bool:
        return self._failed_at is not None

    async def write(self, events: Sequence[Event]) -> None:
        """Return once a site's events are durable. After an error or a cancellation the first of them may be."""
        if self._failed_at is not None and (self._sending or time.monotonic() < self._failed_at + _BACKOFF_SECONDS):
            raise Unavailable("the last write failed")  # one request at a time waits to see whether the next does
        if not events:
            return
        if not self._has_room(site := events[0].site, len(events)):
            raise Unavailable("events arrive faster than they can be written")
        durable = asyncio.get_running_loop().create_future()
        self._queues.setdefault(site, deque()).extend(zip(events, repeat(durable)))
        self.unsent += len(events)
        self._sending = self._sending or asyncio.create_task(self._send_waiting())
        await durable

    def close(self) -> None:
        self._thread.shutdown()

    def _has_room(self, site: str, more: int) -> bool:
        """A site can always have its equal share of MAX_WAITING_EVENTS, however much the others have taken."""
        share = MAX_WAITING_EVENTS // (len(self._queues) + (site not in self._queues))
        return self.unsent + more <= MAX_WAITING_EVENTS or len(self._queues.get(site, ())) + more <= share

    async def _send_waiting(self) -> None:
        while self._queues:
            if not (turns := self._next_turns()):
                await asyncio.sleep(_LOADING_PAUSE_SECONDS / 10)  # another site's write may come meanwhile
                continue
            events = [event for turn in turns.values() for event in turn]
            sizes = {site: len(turn) for site, turn in turns.items()}
            errors: Mapping[str, Exception]  # by site
            try:
                with metrics.BATCH_SECONDS.labels("gateway").time():
                    loop = asyncio.get_running_loop()
                    errors = await loop.run_in_executor(self._thread, self._runtime.send, POSTS, events)
                self._failed_at = None
            except Exception as error:
                metrics.ERRORS.labels("gateway").inc()
                if isinstance(error, Unavailable):  # those behind would only wait for the same answer
                    self._failed_at = time.monotonic()
                    sizes = {site: len(queue) for site, queue in self._queues.items()}
                errors = dict.fromkeys(sizes, error)
            for site, size in sizes.items():
                if isinstance(errors.get(site), SiteLoading):
                    self._wait_for_model(site)
                else:
                    self._end_turn(site, size, errors.get(site))
        self._sending = None

    def _wait_for_model(self, site: str) -> None:
        now, earlier = time.monotonic(), self._loading.get(site)
        self._loading[site] = _Wait(
            now + _LOADING_PAUSE_SECONDS, earlier.give_up_at if earlier else now + LOADING_SECONDS
        )
        if now >= self._loading[site].give_up_at:
            self._end_turn(site, len(self._queues[site]), site_loading())

    def _next_turns(self) -> dict[str, list[Event]]:
        """The turns of the first sites in line, as many whole ones as fit in a batch."""
        turns: dict[str, list[Event]] = {}
        total_size = total_cost = 0
        for site, queue in self._queues.items():
            if site in self._loading and time.monotonic() < self._loading[site].retry_at:
                continue
            turn, cost = list[Event](), 0
            for event, _ in islice(queue, LARGEST_BATCH):
                turn.append(event)
                if (cost := cost + self._cost(event)) >= MAX_BATCH_COST:
                    break
            total_size, total_cost = total_size + len(turn), total_cost + cost
            if turns and (total_size > LARGEST_BATCH or total_cost > MAX_BATCH_COST):
                break
            turns[site] = turn
        return turns

    def _end_turn(self, site: str, size: int, error: Exception | None) -> None:
        """Answer the writes that ended or failed in the site's first `size` events, and put the site last in line."""
        queue = self._queues.pop(site)
        self._loading.pop(site, None)
        self.unsent -= len(queue)
        for durable in dict.fromkeys(queue.popleft()[1] for _ in range(size)):
            if durable.cancelled():
                continue
            if error:
                durable.set_exception(error)
            elif not queue or queue[0][1] is not durable:
                durable.set_result(None)
        while queue and queue[0][1].done():  # the rest of a write that failed or was cancelled
            queue.popleft()
        self.unsent += len(queue)
        if queue:
            self._queues[site] = queue
        if not error:
            metrics.MESSAGES.labels("gateway").inc(size)
