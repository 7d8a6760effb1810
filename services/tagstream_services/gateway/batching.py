"""Batching concurrent requests: one call of the model, or one write, for all that wait."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event
from tagstream.suggestions import Suggestions
from tagstream_services.gateway.settings import MAX_WAITING_EVENTS
from tagstream_services.monitoring import metrics
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime.base import Runtime
from tagstream_services.runtime.steps import LARGEST_BATCH
from tagstream_services.runtime.suggester import Suggester

_BACKOFF_SECONDS = 1.0


class _SuggestCall(NamedTuple):
    text: str
    chosen: Sequence[str]
    done: asyncio.Future[Suggestions]


class SuggestBatcher:
    """Batches what arrives in one turn of the event loop, so a lone request waits for nothing.

    The call runs on the loop: it is shorter than handing it to a thread and back.
    """

    def __init__(self, suggester: Suggester) -> None:
        self._suggester = suggester
        self._waiting: dict[tuple[str, int, bool], list[_SuggestCall]] = {}

    def suggest(
        self, site: str, text: str, chosen: Sequence[str], limit: int, explain: bool
    ) -> asyncio.Future[Suggestions]:
        loop, group = asyncio.get_running_loop(), (site, limit, explain)
        if group not in self._waiting:
            self._waiting[group] = []
            loop.call_soon(self._suggest_for_waiting, *group)
        self._waiting[group].append(call := _SuggestCall(text, chosen, loop.create_future()))
        return call.done

    def _suggest_for_waiting(self, site: str, limit: int, explain: bool) -> None:
        calls = [call for call in self._waiting.pop((site, limit, explain)) if not call.done.cancelled()]
        texts, chosen = [call.text for call in calls], [call.chosen for call in calls]
        try:
            offered = self._suggester.suggest(site, texts, chosen, limit=limit, explain=explain)
        except Exception as error:
            for call in calls:
                call.done.set_exception(error)
        else:
            for call, suggestions in zip(calls, offered, strict=True):
                call.done.set_result(suggestions)


class _Write(NamedTuple):
    events: Sequence[Event]  # of one site
    done: asyncio.Future[None]


class WriteBatcher:
    """Sends events to the pipeline's first topic, in the order of their arrival. Use it from one event loop."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._thread = ThreadPoolExecutor(1, "writer")  # its own, so that no slow read delays it
        self._waiting: deque[_Write] = deque()
        self.unsent = 0  # events that are not durable yet
        self._sending: asyncio.Task[None] | None = None
        self._failed_at: float | None = None

    @property
    def failing(self) -> bool:
        return self._failed_at is not None

    async def write(self, events: Sequence[Event]) -> None:
        """Return once a site's events are durable. After an error some may be. A long list lets others in between."""
        if self._failed_at is not None and (self._sending or time.monotonic() < self._failed_at + _BACKOFF_SECONDS):
            raise Unavailable("the last write failed")  # one request at a time waits to see whether the next does
        if self.unsent + len(events) > MAX_WAITING_EVENTS:
            raise Unavailable("events arrive faster than they can be written")
        self.unsent += len(events)
        try:
            for start in range(0, len(events), LARGEST_BATCH):
                durable = asyncio.get_running_loop().create_future()
                self._waiting.append(_Write(events[start : start + LARGEST_BATCH], durable))
                self._sending = self._sending or asyncio.create_task(self._send_waiting())
                await asyncio.shield(durable)
        finally:
            self.unsent -= len(events)

    def close(self) -> None:
        self._thread.shutdown()

    async def _send_waiting(self) -> None:
        while self._waiting:
            events, writes = list[Event](), list[_Write]()
            while self._waiting and len(events) < LARGEST_BATCH:
                writes.append(self._waiting.popleft())
                events += writes[-1].events
            errors: dict[str, Exception]  # by site
            try:
                with metrics.BATCH_SECONDS.labels("gateway").time():
                    loop = asyncio.get_running_loop()
                    errors = {**await loop.run_in_executor(self._thread, self._runtime.send, POSTS, events)}
                self._failed_at = None
            except Exception as error:
                metrics.ERRORS.labels("gateway").inc()
                if isinstance(error, Unavailable):  # those behind would only wait for the same answer
                    self._failed_at = time.monotonic()
                    writes += self._waiting
                    self._waiting.clear()
                errors = {write.events[0].site: error for write in writes}
            for sent, done in writes:
                if failure := errors.get(sent[0].site):
                    done.set_exception(failure)
                else:
                    metrics.MESSAGES.labels("gateway").inc(len(sent))
                    done.set_result(None)
        self._sending = None
