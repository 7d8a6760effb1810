"""The thread that sends what is in the outboxes."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from tagstream.errors import TagstreamError
from tagstream.stores.base import Store
from tagstream_services.monitoring import metrics
from tagstream_services.monitoring.faults import isolating_site
from tagstream_services.publisher import outbox
from tagstream_services.sites.webhooks import RESEND, WEBHOOK, site_webhook

log = logging.getLogger(__name__)

# The seconds between attempts: a little over two days in all.
PAUSES = (1, 2, 4, 8, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 43200, 86400)
TIMEOUT = 10.0
_FIND_SECONDS = 1.0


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
        find_at = 0.0
        # The loop's own threads look up host names, which one site could keep busy.
        with ThreadPoolExecutor(4, "webhooks-store") as threads:
            while not self._stopping.is_set():
                if loop.time() >= find_at:
                    for site in await loop.run_in_executor(threads, self._find_sites):
                        if site not in senders or senders[site].done():
                            senders[site] = asyncio.create_task(self._serve(site, threads))
                    find_at = loop.time() + _FIND_SECONDS
                await asyncio.sleep(0.05)
            await asyncio.gather(*senders.values())

    def _find_sites(self) -> list[str]:
        """Measure the outboxes, do what a restore of settings has asked for, and return the sites with a webhook."""
        sites, waiting, failed = [], 0, 0
        try:
            self._may_deliver()  # so that it follows the store also while nothing is due
            for site in self._store.sites():
                with isolating_site("publisher", site):
                    waiting += self._store.count(site, outbox.OUTBOX)
                    failed += self._store.count(site, outbox.FAILED)
                    if site_webhook(self._store, site):
                        sites.append(site)
                        self._resend_if_asked(site)
            metrics.OUTBOX.set(waiting)
            metrics.FAILED_DELIVERIES.set(failed)
        except TagstreamError:
            metrics.ERRORS.labels("publisher").inc()
        except Exception:
            log.exception("cannot read the outboxes")
        return sites

    def _resend_if_asked(self, site: str) -> None:
        if (request := self._store.get(site, WEBHOOK, [RESEND])[0]) is not None:
            outbox.resend_all(self._store, site)
            self._store.write(expected={(site, WEBHOOK): {RESEND: request}}, records={(site, WEBHOOK): {RESEND: None}})

    async def _serve(self, site: str, threads: ThreadPoolExecutor) -> None:
        """Whatever goes wrong concerns this site alone, which is started again within a second."""
        try:
            # Only a webhook is worth importing aiohttp.
            from tagstream_services.publisher.site_sender import Lease, SiteSender
            from tagstream_services.publisher.webhook_client import WebhookClient

            with isolating_site("publisher", site):
                async with WebhookClient(site, self._pauses, self._timeout) as client:
                    lease = Lease(self._store, site, self._timeout)
                    await SiteSender(self._store, site, client, lease, self._may_deliver, threads).run(self._stopping)
        except Exception:
            log.exception("deliveries interrupted", extra={"site": site})
