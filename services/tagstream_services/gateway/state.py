"""What the routes share, and the threads that keep it current, so that `suggest` never waits for the store."""

import asyncio
import time
from collections.abc import Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager

from fastapi import Request

from tagstream.errors import InvalidInput, Unavailable
from tagstream_services.gateway.batching import WriteBatcher
from tagstream_services.gateway.protocol import site_in_trouble
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.suggest_batching import SuggestBatcher
from tagstream_services.monitoring.faults import BackgroundTasks, isolating_site
from tagstream_services.runtime.base import Runtime
from tagstream_services.sites.keys import Keys, read_keys

POLL_SECONDS = 0.2
_LOADING_POLLS = 11


class RateCounter:
    """Counts within each second of the clock, and so remembers only that second's callers."""

    def __init__(self) -> None:
        self._second = 0
        self._counts: dict[Hashable, int] = {}

    def count(self, caller: Hashable) -> int:
        """The caller's requests in this second, this one included."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._counts = second, {}
        self._counts[caller] = count = self._counts.get(caller, 0) + 1
        return count


class Gateway:
    """Only the store names sites here: nothing that a request says is kept."""

    def __init__(self, runtime: Runtime, settings: GatewaySettings) -> None:
        self.runtime, self.store, self.settings = runtime, runtime.store, settings
        self.suggestions = SuggestBatcher(runtime.suggester)
        self.writes = WriteBatcher(runtime, runtime.suggester.cost)
        self.requests, self.tasks = RateCounter(), BackgroundTasks("gateway")
        self.keys: dict[str, Keys] = {}  # has every site of the store
        self.damaged_keys: set[str] = set()  # sites that admit nobody, since no key of theirs can be checked
        self.in_trouble: set[str] = set()  # sites whose own state or settings failed their last refresh
        self.keys_required = settings.require_keys  # never turns false, even if the store is wiped
        self._loading: dict[str, Future[None]] = {}
        self._loader = ThreadPoolExecutor(2, "loader")  # a large new site holds up no loaded one
        self._read_keys()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Load every site, then follow them. Keys have their own thread, so that no reload delays a revocation."""
        for site in self.keys:
            self.refresh(site)
        with self._loader, self.tasks, closing(self.writes), closing(self.suggestions):
            self.tasks.repeat("read the keys", self._read_keys, POLL_SECONDS)
            self.tasks.repeat("follow the models", self._refresh_all, POLL_SECONDS)
            self.runtime.start_background(self.tasks)
            yield

    def refresh(self, site: str) -> None:
        """Catch up with a site of the store. A failure is reported, and what is in memory stays in use."""
        with self.tasks.catching_errors(f"follow the model of site {site}"):
            try:
                self.runtime.suggester.refresh(site)
            except InvalidInput as error:
                if error.site:
                    self.in_trouble.add(site)
                raise
            self.in_trouble.discard(site)

    async def wait_until_loaded(self, site: str) -> bool:
        """False if there is no such site. Raises if its model is still not in memory after a short wait."""
        for _ in range(_LOADING_POLLS):
            if self.runtime.suggester.is_loaded(site):
                return True
            if site not in self.keys:
                return False
            if site in self.in_trouble:
                raise site_in_trouble()
            await asyncio.sleep(POLL_SECONDS)
        raise Unavailable(f"site {site} is not loaded yet")

    def _read_keys(self) -> None:
        """Keys must not seem gone during a wipe of the store, since a caller drops a post that gets 401."""
        while True:
            before, found = self.store.restore_if_wiped(), dict[str, Keys | None]()
            for site in (sites := self.store.sites()):
                with isolating_site("gateway", site):
                    found[site] = read_keys(self.store, site)
            if self.store.restore_if_wiped() == before:
                break
        self.damaged_keys = set(sites) - found.keys()
        self.keys_required |= bool(self.damaged_keys) or any(keys is not None for keys in found.values())
        self.keys = {site: found.get(site) or {} for site in sites}

    def _refresh_all(self) -> None:
        for site in self.keys:
            if self.runtime.suggester.is_loaded(site):
                self.refresh(site)
            elif site not in self._loading or self._loading[site].done():
                self._loading[site] = self._loader.submit(self.refresh, site)


def gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway
