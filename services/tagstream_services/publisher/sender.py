"""Sending what is in the outboxes: one thread for all sites, and in it a task for each site that has deliveries."""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

from tagstream.errors import TagstreamError
from tagstream.events import now_ms
from tagstream.messages_pb2 import Delivery, Webhook
from tagstream.stores.base import Store
from tagstream.stores.notice_follower import NoticeFollower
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
_FIND_SECONDS = 0.1
_RETRY_SECONDS = 1.0  # for a site that has failed
_LINGER_SECONDS = 15.0  # with an empty outbox, so that connections are used again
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

    @property
    def is_taken(self) -> bool:
        return self._written is not None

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

    async def run(self, stopping: threading.Event, changed: asyncio.Event) -> None:
        """Until told to stop, or the site has no enabled webhook or nothing to send. `changed` ends a wait."""
        trouble = None
        try:
            while not stopping.is_set():
                changed.clear()
                try:
                    await self._start_deliveries()
                    is_idle = self._webhook and not (self._in_flight or self._lease.is_taken)
                    due_ms = await self._off_loop(outbox.next_due_ms, self._store, self._site) if is_idle else 0
                except TagstreamError as error:
                    metrics.ERRORS.labels("publisher").inc()
                    if trouble != (trouble := str(error)):
                        log.warning("deliveries wait", extra={"site": self._site, "reason": trouble})
                    await asyncio.sleep(_TROUBLE_SECONDS)
                    continue
                if self._webhook is None and not self._in_flight:
                    return
                trouble = None
                if self._in_flight:
                    await asyncio.sleep(_BUSY_SECONDS)
                    continue
                seconds = _LINGER_SECONDS if due_ms is None else max(_IDLE_SECONDS, (due_ms - now_ms()) / 1000)
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), seconds)
                if due_ms is None and not changed.is_set():
                    return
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


class _Backlog(NamedTuple):
    waiting: int
    failed: int
    disabled: bool


class _Sending(NamedTuple):
    task: asyncio.Task[None]
    changed: asyncio.Event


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
        self._notices = NoticeFollower(store, [WEBHOOK, outbox.OUTBOX, outbox.FAILED])
        self._changed, self._to_retry = set[str](), set[str]()  # sites to look at now, and within _RETRY_SECONDS
        self._retry_at = 0.0
        self._backlogs: dict[str, _Backlog] = {}  # by site, unless it is all zeros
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
        senders: dict[str, _Sending] = {}
        # The loop's own threads look up host names, which one site could keep busy.
        with ThreadPoolExecutor(5, "webhooks-store") as threads:

            def start(site: str) -> None:
                task = asyncio.create_task(self._serve(site, threads, changed := asyncio.Event()))
                senders[site] = _Sending(task, changed)
                task.add_done_callback(lambda _: end(site))

            def end(site: str) -> None:
                del senders[site]
                self._to_retry.add(site)  # it has failed, or a delivery may have come as it ended

            while not self._stopping.is_set():
                for site, has_deliveries in (await loop.run_in_executor(threads, self._changed_sites)).items():
                    if site in senders:
                        senders[site].changed.set()
                    elif has_deliveries:
                        start(site)
                await asyncio.sleep(_FIND_SECONDS)
            for sender in senders.values():
                sender.changed.set()
            await asyncio.gather(*(sender.task for sender in senders.values()))

    def _changed_sites(self) -> dict[str, bool]:
        """Whether each has deliveries for an enabled webhook. It also measures the outboxes."""
        sites: dict[str, bool] = {}
        try:
            if time.monotonic() >= self._retry_at:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                self._changed.update([self._to_retry.pop() for _ in range(len(self._to_retry))])
                self._may_deliver()  # so that it follows the store also while nothing is due
            self._changed |= self._notices.changed(lambda: {*self._backlogs, *self._store.sites()})
            while self._changed:
                site = self._changed.pop()
                try:
                    with isolating_site("publisher", site):
                        sites[site] = self._look_at(site)
                finally:
                    if site not in sites:
                        self._to_retry.add(site)
        except TagstreamError:
            metrics.ERRORS.labels("publisher").inc()
            self._stopping.wait(_RETRY_SECONDS)
        except Exception:
            log.exception("cannot read the outboxes")
            self._stopping.wait(_RETRY_SECONDS)
        if sites:
            metrics.OUTBOX.set(sum(one.waiting for one in self._backlogs.values()))
            metrics.FAILED_DELIVERIES.set(sum(one.failed for one in self._backlogs.values()))
            metrics.DISABLED_WEBHOOKS.set(sum(one.disabled for one in self._backlogs.values()))
        return sites

    def _look_at(self, site: str) -> bool:
        """It also does what a restore of settings has asked for."""
        if webhook := site_webhook(self._store, site):
            self._resend_if_asked(site)
        waiting, failed = (self._store.count(site, table) for table in (outbox.OUTBOX, outbox.FAILED))
        self._backlogs[site] = backlog = _Backlog(waiting, failed, bool(webhook and webhook.disabled))
        if not any(backlog):
            del self._backlogs[site]
        return bool(waiting and webhook and not webhook.disabled)

    def _resend_if_asked(self, site: str) -> None:
        if (request := self._store.get(site, WEBHOOK, [RESEND])[0]) is not None:
            outbox.resend_all(self._store, site)
            _replace(self._store, site, RESEND, request, None)

    async def _serve(self, site: str, threads: ThreadPoolExecutor, changed: asyncio.Event) -> None:
        """Whatever goes wrong concerns this site alone, which is started again within a second."""
        try:
            from tagstream_services.publisher.webhook_client import WebhookClient  # aiohttp is slow to import

            with isolating_site("publisher", site):
                async with aclosing(WebhookClient(site, self._pauses, self._timeout)) as client:
                    sender = SiteSender(self._store, site, client, self._may_deliver, threads)
                    await sender.run(self._stopping, changed)
        except Exception:
            log.exception("deliveries interrupted", extra={"site": site})
