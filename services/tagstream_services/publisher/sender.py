"""Sending what is in the outboxes: one thread for all sites, and in it a task for each site that has a webhook."""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from tagstream.errors import TagstreamError
from tagstream.events import now_ms
from tagstream.messages_pb2 import Delivery, Webhook
from tagstream.stores.base import Store
from tagstream_services.monitoring import metrics
from tagstream_services.monitoring.faults import isolating_site
from tagstream_services.publisher import outbox
from tagstream_services.publisher.outbox import GONE, Attempt
from tagstream_services.sites.webhooks import RESEND, WEBHOOK, disable_webhook, disabled_notice, site_webhook

if TYPE_CHECKING:
    from tagstream_services.publisher.webhook_client import WebhookClient

log = logging.getLogger(__name__)

# The seconds between attempts: a little over two days in all.
PAUSES = (1, 2, 4, 8, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 43200, 86400)
TIMEOUT = 15.0  # Standard Webhooks recommends 15 to 30 s
_FIND_SECONDS = 1.0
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
        renewed = now + 1.5 * self._timeout
        written = f"{self._holder} {renewed}".encode()
        if holder != self._holder:
            self._written, self._until = None, 0
        free = holder == self._holder or now >= float(until)
        held = free and _replace(self._store, self._site, _LEASE, stored, written)
        self._written, self._until = (written, renewed) if held else (None, 0)
        return held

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
        self, store: Store, site: str, client: "WebhookClient", may_deliver: Callable[[], bool], threads: Executor
    ) -> None:
        self._store, self._site, self._client, self._may_deliver = store, site, client, may_deliver
        self._lease = Lease(store, site, client.timeout)
        self._off_loop = partial(asyncio.get_running_loop().run_in_executor, threads)
        self._in_flight: dict[str, asyncio.Task[Attempt | None]] = {}
        self._webhook: Webhook | None = None
        self._gone: dict[str, Webhook] = {}  # by subject, the setting that got a 410, until that is recorded
        self._busy_at = 0.0

    async def run(self, stopping: threading.Event) -> None:
        """Until told to stop, or until the site has no webhook that is enabled."""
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
        webhook = await self._off_loop(site_webhook, self._store, self._site)
        self._webhook = None if webhook is None or webhook.disabled else webhook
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
        async with self._client.connections:
            webhook = self._webhook
            if webhook is None or self._gone or self._client.backing_off or not self._lease.covers_a_request():
                return None
            attempt = await self._client.attempt(webhook, subject, delivery)
            if attempt.error == GONE:
                self._gone[subject] = webhook
            return attempt

    async def _record_attempts(self) -> None:
        ended = {subject: task.result() for subject, task in self._in_flight.items() if task.done()}
        if attempts := [attempt for attempt in ended.values() if attempt]:
            await self._off_loop(self._record, attempts)
        for subject in ended:
            del self._in_flight[subject]
            if self._gone.pop(subject, None):
                self._webhook = None  # until it has been read again

    def _record(self, attempts: Sequence[Attempt]) -> None:
        if gone := [attempt for attempt in attempts if attempt.error == GONE]:
            if any(disable_webhook(self._store, self._site, self._gone[attempt.subject]) for attempt in gone):
                log.warning(disabled_notice(self._site), extra={"site": self._site})
            elif (webhook := site_webhook(self._store, self._site)) is None or not webhook.disabled:
                # The 410 was for an earlier setting, so it says nothing about the next attempt.
                attempts = [one._replace(retry_ms=now_ms()) if one in gone else one for one in attempts]
        outbox.record_attempts(self._store, self._site, attempts)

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


class WebhookSender:
    """Delivers in the background while it is entered. Any number may share a store: each site has one at a time.

    It waits for a store that is down, and starts no delivery while `may_deliver`, which may block, says no.
    """

    def __init__(
        self,
        store: Store,
        may_deliver: Callable[[], bool] = lambda: True,
        *,
        pauses: Sequence[float] = PAUSES,
        timeout: float = TIMEOUT,
    ) -> None:
        self._store, self._may_deliver, self._pauses, self._timeout = store, may_deliver, pauses, timeout
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="webhooks", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Requests under way get a moment to finish. Whatever is cut short stays in the outbox."""
        self._stopping.set()
        self._thread.join(timeout=4)

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        senders: dict[str, asyncio.Task[None]] = {}
        # The loop's own threads look up host names, which one site could keep busy.
        with ThreadPoolExecutor(5, "webhooks-store") as threads:
            while not self._stopping.is_set():
                for site in await loop.run_in_executor(threads, self._find_sites):
                    if site not in senders or senders[site].done():
                        senders[site] = asyncio.create_task(self._serve(site, threads))
                await loop.run_in_executor(threads, self._stopping.wait, _FIND_SECONDS)
            await asyncio.gather(*senders.values())

    def _find_sites(self) -> list[str]:
        """Measure the outboxes, do what a restore of settings has asked for, and return the sites to send to."""
        sites, waiting, failed, disabled = [], 0, 0, 0
        try:
            self._may_deliver()  # so that it follows the store also while nothing is due
            for site in self._store.sites():
                with isolating_site("publisher", site):
                    waiting += self._store.count(site, outbox.OUTBOX)
                    failed += self._store.count(site, outbox.FAILED)
                    if webhook := site_webhook(self._store, site):
                        disabled += webhook.disabled
                        sites += [] if webhook.disabled else [site]
                        self._resend_if_asked(site)
            metrics.OUTBOX.set(waiting)
            metrics.FAILED_DELIVERIES.set(failed)
            metrics.DISABLED_WEBHOOKS.set(disabled)
        except TagstreamError:
            metrics.ERRORS.labels("publisher").inc()
        except Exception:
            log.exception("cannot read the outboxes")
        return sites

    def _resend_if_asked(self, site: str) -> None:
        if (request := self._store.get(site, WEBHOOK, [RESEND])[0]) is not None:
            outbox.resend_all(self._store, site)
            _replace(self._store, site, RESEND, request, None)

    async def _serve(self, site: str, threads: ThreadPoolExecutor) -> None:
        """Whatever goes wrong concerns this site alone, which is started again within a second."""
        try:
            from tagstream_services.publisher.webhook_client import WebhookClient  # aiohttp is slow to import

            with isolating_site("publisher", site):
                async with aclosing(WebhookClient(site, self._pauses, self._timeout)) as client:
                    await SiteSender(self._store, site, client, self._may_deliver, threads).run(self._stopping)
        except Exception:
            log.exception("deliveries interrupted", extra={"site": site})
