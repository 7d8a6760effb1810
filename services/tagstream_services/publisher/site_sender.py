"""One site's deliveries, from its outbox to its webhook and back."""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial

from tagstream.errors import TagstreamError
from tagstream.messages_pb2 import Delivery, Webhook
from tagstream.stores.base import Store
from tagstream_services.monitoring import metrics
from tagstream_services.publisher import outbox
from tagstream_services.publisher.outbox import Attempt, now_ms
from tagstream_services.publisher.webhook_client import CONNECTIONS, WebhookClient
from tagstream_services.sites.webhooks import WEBHOOK, site_webhook

log = logging.getLogger(__name__)

_LEASE = "lease"
_MAX_IN_FLIGHT = 256  # the store is read and written for many deliveries at a time
_BUSY_SECONDS, _IDLE_SECONDS, _TROUBLE_SECONDS, _STOP_SECONDS = 0.02, 0.1, 0.5, 2.0


class Lease:
    """Lets one sender at a time deliver to a site. With two, a retry could overtake a newer result.

    It outlasts every request that was started under it, so a dead holder is replaced only once those are over.
    Senders' clocks must agree to within a fifth of the timeout.
    """

    def __init__(self, store: Store, site: str, timeout: float) -> None:
        self._store, self._site, self._timeout = store, site, timeout
        self._holder = secrets.token_hex(8)
        self._written: bytes | None = None
        self._until = 0.0

    def covers_a_request(self) -> bool:
        return time.time() + 1.2 * self._timeout < self._until

    def hold(self) -> bool:
        """Take or renew the lease, unless another sender has it."""
        (stored,) = self._store.get(self._site, WEBHOOK, [_LEASE])
        holder, until = (stored or b"nobody 0").decode().split()
        now = time.time()
        if holder == self._holder and now + 1.4 * self._timeout < float(until):
            self._written, self._until = stored, float(until)
            return True
        if holder != self._holder:
            self._written, self._until = None, 0
            if now < float(until):
                return False
        renewed = now + 1.5 * self._timeout
        written = f"{self._holder} {renewed}".encode()
        if not _replace(self._store, self._site, _LEASE, stored, written):
            self._written, self._until = None, 0
            return False
        self._written, self._until = written, renewed
        return True

    def release(self) -> None:
        """Only with no request under way."""
        self._until = 0
        if self._written:
            _replace(self._store, self._site, _LEASE, self._written, None)
            self._written = None


def _replace(store: Store, site: str, key: str, old: bytes | None, new: bytes | None) -> bool:
    return store.write(expected={(site, WEBHOOK): {key: old}}, records={(site, WEBHOOK): {key: new}})


class SiteSender:
    """A subject stays in flight until its attempt is recorded, so its next delivery cannot start before that."""

    def __init__(
        self,
        store: Store,
        site: str,
        client: WebhookClient,
        lease: Lease,
        may_deliver: Callable[[], bool],
        threads: Executor,
    ) -> None:
        self._store, self._site, self._client, self._lease = store, site, client, lease
        self._may_deliver = may_deliver
        self._off_loop = partial(asyncio.get_running_loop().run_in_executor, threads)
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._in_flight: dict[str, asyncio.Task[Attempt | None]] = {}
        self._webhook: Webhook | None = None
        self._busy_at = 0.0

    async def run(self, stopping: threading.Event) -> None:
        """Until told to stop, or until the site has no webhook."""
        trouble = None
        try:
            while not stopping.is_set():
                try:
                    await self._start_deliveries()
                except TagstreamError as error:
                    metrics.ERRORS.labels("publisher").inc()
                    if trouble != (trouble := str(error)):
                        log.warning("deliveries wait", extra={"site": self._site, "reason": trouble})
                    await asyncio.sleep(_TROUBLE_SECONDS)
                    continue
                if self._webhook is None and not self._in_flight:
                    return
                trouble = None
                await asyncio.sleep(_BUSY_SECONDS if self._in_flight else _IDLE_SECONDS)
        finally:
            await self._stop()

    async def _start_deliveries(self) -> None:
        await self._record_attempts()
        self._webhook = await self._off_loop(site_webhook, self._store, self._site)
        for subject, delivery in (await self._off_loop(self._next_deliveries, set(self._in_flight))).items():
            self._in_flight[subject] = asyncio.create_task(self._attempt(subject, delivery))

    def _next_deliveries(self, in_flight: Collection[str]) -> dict[str, Delivery]:
        """Further deliveries that are due. The lease is held while there are any, and for a second longer."""
        subjects = []
        if self._webhook and not self._client.backing_off and len(in_flight) <= _MAX_IN_FLIGHT // 2:
            subjects = [one for one in outbox.due(self._store, self._site, _MAX_IN_FLIGHT) if one not in in_flight]
        if subjects and not self._may_deliver():
            subjects = []
        if subjects or in_flight:
            self._busy_at = time.monotonic()
            if self._lease.hold():
                found = outbox.waiting(self._store, self._site, subjects) if subjects else {}
                return {subject: delivery for subject, delivery in found.items() if delivery.due_ms <= now_ms()}
        elif time.monotonic() > self._busy_at + 1:
            self._lease.release()
        return {}

    async def _attempt(self, subject: str, delivery: Delivery) -> Attempt | None:
        async with self._connections:
            if self._webhook is None or self._client.backing_off or not self._lease.covers_a_request():
                return None
            return await self._client.attempt(self._webhook, subject, delivery)

    async def _record_attempts(self) -> None:
        ended = {subject: task.result() for subject, task in self._in_flight.items() if task.done()}
        if attempts := [attempt for attempt in ended.values() if attempt]:
            await self._off_loop(outbox.record_attempts, self._store, self._site, attempts)
        for subject in ended:
            del self._in_flight[subject]

    async def _stop(self) -> None:
        """The site may still act on a request that is cut short, so then the lease is left to run out."""
        self._webhook = None
        if self._in_flight:
            await asyncio.wait(self._in_flight.values(), timeout=_STOP_SECONDS)
        with suppress(TagstreamError):
            await self._record_attempts()
            if not self._in_flight:
                await self._off_loop(self._lease.release)
        for task in self._in_flight.values():
            task.cancel()
