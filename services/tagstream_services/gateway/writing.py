"""Making concurrent requests' events durable together: one transaction, or one trip to Kafka, for all that wait."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event
from tagstream_services import metrics
from tagstream_services.gateway.limits import MAX_WAITING_EVENTS
from tagstream_services.runtime import LARGEST_BATCH

_REST_SECONDS = 1.0

_Write = tuple[Sequence[Event], asyncio.Future[None]]


class Writer:
    """Events are sent in the order of their arrival. Use it from one event loop."""

    def __init__(self, send: Callable[[Sequence[Event]], None]) -> None:
        self._send = send
        self._thread = ThreadPoolExecutor(1, "writer")  # its own, so that no slow read stands in its way
        self._waiting: deque[_Write] = deque()
        self._held = 0
        self._sending: asyncio.Task[None] | None = None
        self._failed_at: float | None = None

    @property
    def failing(self) -> bool:
        return self._failed_at is not None

    @property
    def waiting(self) -> int:
        """Events that are not durable yet."""
        return self._held

    async def write(self, events: Sequence[Event]) -> None:
        """Return once they are durable. After `Unavailable` some may be. A long list lets other requests in between."""
        if self._failed_at is not None and (self._sending or time.monotonic() < self._failed_at + _REST_SECONDS):
            raise Unavailable("the last write failed")  # one request at a time waits to see whether the next does
        if self._held + len(events) > MAX_WAITING_EVENTS:
            raise Unavailable("events arrive faster than they can be written")
        self._held += len(events)
        try:
            for start in range(0, len(events), LARGEST_BATCH):
                durable = asyncio.get_running_loop().create_future()
                self._waiting.append((events[start : start + LARGEST_BATCH], durable))
                self._sending = self._sending or asyncio.create_task(self._send_waiting())
                await asyncio.shield(durable)
        finally:
            self._held -= len(events)

    def close(self) -> None:
        self._thread.shutdown()

    async def _send_waiting(self) -> None:
        while self._waiting:
            events, receipts = list[Event](), []
            while self._waiting and len(events) < LARGEST_BATCH:
                some, durable = self._waiting.popleft()
                events += some
                receipts.append(durable)
            try:
                with metrics.BATCH_SECONDS.labels("gateway").time():
                    await asyncio.get_running_loop().run_in_executor(self._thread, self._send, events)
            except Exception as error:
                metrics.ERRORS.labels("gateway").inc()
                if isinstance(error, Unavailable):  # those behind would only wait for the same answer
                    self._failed_at = time.monotonic()
                    receipts += [durable for _, durable in self._waiting]
                    self._waiting.clear()
                for durable in receipts:
                    durable.set_exception(error)
            else:
                metrics.MESSAGES.labels("gateway").inc(len(events))
                self._failed_at = None
                for durable in receipts:
                    durable.set_result(None)
        self._sending = None
