"""The thread that empties the outboxes."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from tagstream.errors import TagstreamError
from tagstream.stores.base import Store
from tagstream_services import metrics
from tagstream_services.publisher import outbox
from tagstream_services.publisher.lease import Lease
from tagstream_services.publisher.webhooks import webhook_of

log = logging.getLogger(__name__)

# The seconds between attempts: a little over two days in all.
PAUSES = (1, 2, 4, 8, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 43200, 86400)
TIMEOUT = 10.0
_SURVEY_SECONDS = 1.0


class Courier:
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
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="courier", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Requests under way get a moment to finish. Whatever is cut short stays in the outbox."""
        self._stopping.set()
        self._thread.join(timeout=4)

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        routes: dict[str, asyncio.Task[None]] = {}
        survey_at = 0.0
        # The loop's own threads look up host names, which one site could keep busy.
        with ThreadPoolExecutor(4, "courier-store") as threads:
            while not self._stopping.is_set():
                if loop.time() >= survey_at:
                    for site in await loop.run_in_executor(threads, self._survey):
                        if site not in routes or routes[site].done():
                            routes[site] = asyncio.create_task(self._serve(site, threads))
                    survey_at = loop.time() + _SURVEY_SECONDS
                await asyncio.sleep(0.05)
            await asyncio.gather(*routes.values())

    def _survey(self) -> list[str]:
        """Measure the outboxes, and return the sites that have a webhook."""
        try:
            self._may_deliver()  # so that it follows the store also while nothing is due
            sites = self._store.sites()
            metrics.OUTBOX.set(sum(self._store.count(site, outbox.OUTBOX) for site in sites))
            metrics.FAILED_DELIVERIES.set(sum(self._store.count(site, outbox.FAILED) for site in sites))
            return [site for site in sites if webhook_of(self._store, site)]
        except TagstreamError:
            metrics.ERRORS.labels("publisher").inc()
        except Exception:
            log.exception("cannot survey the outboxes")
        return []

    async def _serve(self, site: str, threads: ThreadPoolExecutor) -> None:
        """Whatever goes wrong concerns this site alone, and the next survey starts it again."""
        try:
            from tagstream_services.publisher.endpoint import Endpoint  # only a webhook is worth importing aiohttp
            from tagstream_services.publisher.route import Route

            async with Endpoint(site, self._pauses, self._timeout) as endpoint:
                lease = Lease(self._store, site, self._timeout)
                await Route(self._store, site, endpoint, lease, self._may_deliver, threads).run(self._stopping)
        except Exception:
            log.exception("deliveries interrupted", extra={"site": site})
