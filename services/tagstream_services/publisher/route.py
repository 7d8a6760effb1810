"""One site's deliveries, from its outbox to its webhook and back."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial

from tagstream.errors import TagstreamError
from tagstream.messages_pb2 import Delivery, Webhook
from tagstream.stores.base import Store
from tagstream_services import metrics
from tagstream_services.publisher import outbox
from tagstream_services.publisher.endpoint import CONNECTIONS, Endpoint
from tagstream_services.publisher.lease import Lease
from tagstream_services.publisher.outbox import Attempt
from tagstream_services.publisher.payloads import now_ms
from tagstream_services.publisher.webhooks import webhook_of

log = logging.getLogger(__name__)

_IN_HAND = 256  # the store is read and written for many deliveries at a time
_BUSY_SECONDS, _IDLE_SECONDS, _TROUBLE_SECONDS, _PARTING_SECONDS = 0.02, 0.1, 0.5, 2.0


class Route:
    """A subject stays in hand until its attempt is recorded, so its next delivery cannot start before that."""

    def __init__(
        self,
        store: Store,
        site: str,
        endpoint: Endpoint,
        lease: Lease,
        may_deliver: Callable[[], bool],
        threads: Executor,
    ) -> None:
        self._store, self._site, self._endpoint, self._lease = store, site, endpoint, lease
        self._may_deliver = may_deliver
        self._off_loop = partial(asyncio.get_running_loop().run_in_executor, threads)
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._in_hand: dict[str, asyncio.Task[Attempt | None]] = {}
        self._webhook: Webhook | None = None
        self._busy_at = 0.0

    async def run(self, stopping: threading.Event) -> None:
        """Until told to stop, or until the site has no webhook."""
        trouble = None
        try:
            while not stopping.is_set():
                try:
                    await self._turn()
                except TagstreamError as error:
                    metrics.ERRORS.labels("publisher").inc()
                    if trouble != (trouble := str(error)):
                        log.warning("deliveries wait", extra={"site": self._site, "reason": trouble})
                    await asyncio.sleep(_TROUBLE_SECONDS)
                    continue
                if self._webhook is None and not self._in_hand:
                    return
                trouble = None
                await asyncio.sleep(_BUSY_SECONDS if self._in_hand else _IDLE_SECONDS)
        finally:
            await self._part()

    async def _turn(self) -> None:
        await self._settle()
        self._webhook = await self._off_loop(webhook_of, self._store, self._site)
        for subject, delivery in (await self._off_loop(self._take, set(self._in_hand))).items():
            self._in_hand[subject] = asyncio.create_task(self._attempt(subject, delivery))

    def _take(self, in_hand: Collection[str]) -> dict[str, Delivery]:
        """Further deliveries that are due. The lease is held while there are any, and for a second longer."""
        subjects = []
        if self._webhook and not self._endpoint.resting and len(in_hand) <= _IN_HAND // 2:
            subjects = [one for one in outbox.due(self._store, self._site, now_ms(), _IN_HAND) if one not in in_hand]
        if subjects and not self._may_deliver():
            subjects = []
        if subjects or in_hand:
            self._busy_at = time.monotonic()
            if self._lease.hold():
                found = outbox.waiting(self._store, self._site, subjects) if subjects else {}
                return {subject: delivery for subject, delivery in found.items() if delivery.due_ms <= now_ms()}
        elif time.monotonic() > self._busy_at + 1:
            self._lease.release()
        return {}

    async def _attempt(self, subject: str, delivery: Delivery) -> Attempt | None:
        async with self._connections:
            if self._webhook is None or self._endpoint.resting or not self._lease.covers_a_request():
                return None
            return await self._endpoint.attempt(self._webhook, subject, delivery)

    async def _settle(self) -> None:
        ended = {subject: task.result() for subject, task in self._in_hand.items() if task.done()}
        if attempts := [attempt for attempt in ended.values() if attempt]:
            await self._off_loop(outbox.settle, self._store, self._site, attempts)
        for subject in ended:
            del self._in_hand[subject]

    async def _part(self) -> None:
        """The site may still act on a request that is cut short, so then the lease is left to run out."""
        self._webhook = None
        if self._in_hand:
            await asyncio.wait(self._in_hand.values(), timeout=_PARTING_SECONDS)
        with suppress(TagstreamError):
            await self._settle()
            if not self._in_hand:
                await self._off_loop(self._lease.release)
        for task in self._in_hand.values():
            task.cancel()
