"""What the routes share, and the threads that keep it current, so that `suggest` never waits for the store."""

import asyncio
import time
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from fastapi import Request

from tagstream.errors import InvalidInput, Unavailable
from tagstream.stores.base import LEDGER, NO_SITE
from tagstream.stores.notice_follower import NoticeFollower
from tagstream_services.gateway.batching import WriteBatcher
from tagstream_services.gateway.protocol import site_in_trouble, site_loading
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.suggest_batching import SuggestBatcher
from tagstream_services.monitoring.faults import BackgroundTasks, isolating_site
from tagstream_services.runtime.base import Runtime
from tagstream_services.runtime.step_runner import SYNC_SECONDS
from tagstream_services.sites.keys import Keys, read_keys
from tagstream_services.sites.model_copy import loads_slowly
from tagstream_services.sites.models import MODELS, TEXT
from tagstream_services.sites.policy import POLICY
from tagstream_services.sites.weights import FEATURE_LIST, WEIGHTS

POLL_SECONDS = 0.2
_LOADING_PAUSES = [0.002] * 10 + [0.01] * 18 + [0.1] * 20  # 2.2 s, and most loads take milliseconds
_MODEL_PARTS = LEDGER, MODELS, TEXT, POLICY, WEIGHTS, FEATURE_LIST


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
    """Only the store names sites here: nothing that a request says is kept. A site is loaded on its first use."""

    def __init__(self, runtime: Runtime, settings: GatewaySettings) -> None:
        self.runtime, self.store, self.settings = runtime, runtime.store, settings
        self.suggestions = SuggestBatcher(runtime.suggester)
        self.writes = WriteBatcher(runtime, runtime.suggester.cost)
        self.requests, self.tasks = RateCounter(), BackgroundTasks("gateway")
        self.keys: dict[str, Keys] = {}  # has every site of the store
        self.damaged_keys: set[str] = set()  # sites that admit nobody, since no key of theirs can be checked
        self.in_trouble: set[str] = set()  # sites whose own state or settings failed their last refresh
        self.keys_required = settings.require_keys  # never turns false, even if the store is wiped
        self._sites, self._suggester = runtime.context.sites, runtime.suggester
        self._sites.budget, runtime.context.replicas.defers_fits = settings.site_memory << 20, True
        self._key_notices, self._model_notices = NoticeFollower(self.store), NoticeFollower(self.store, _MODEL_PARTS)
        self._unread_keys, self._changed, self._awaiting_refit = set[str](), set[str](), set[str]()
        self._read_keys()
        self.starting: list[str] = []  # the sites that a first request would wait too long for, until they are loaded
        for site in self.keys:
            with isolating_site("gateway", site):
                self.starting += [site] * loads_slowly(self.store, site)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Follow the store's changes. Keys have their own thread, so that nothing delays a revocation."""
        with self.tasks, closing(self.writes), closing(self.suggestions):
            self.tasks.repeat("read the keys", self._read_keys, POLL_SECONDS)
            self.tasks.repeat("follow the models", self._follow_models, POLL_SECONDS)
            self.tasks.repeat("evict idle sites", self.runtime.evict_sites, SYNC_SECONDS)
            self.runtime.start_background(self.tasks)
            if self.starting:
                self._sites.first_loads.start(NO_SITE, self, self._load_slow_sites)
            yield

    def load(self, site: str) -> None:
        """Count as a use of the site, and start loading it if the store has it. It never blocks."""
        if site in self.keys:
            self._sites.use(site)
            if not self._suggester.is_loaded(site):
                self._sites.first_loads.start(site, self, partial(self._load, site))

    def refresh(self, site: str) -> None:
        """Catch up with a site, unless it is not in memory."""
        if self._suggester.steps(site):
            self._refresh(site)

    async def wait_until_loaded(self, site: str) -> bool:
        """False if there is no such site. Raises if its model is still not in memory after a short wait."""
        for pause in _LOADING_PAUSES:
            self.load(site)
            if self._suggester.is_loaded(site):
                return True
            if site not in self.keys:
                return False
            await asyncio.sleep(pause)
            if site in self.in_trouble:
                raise site_in_trouble()
        raise Unavailable(f"site {site} is not loaded") if _following(site) in self.tasks.failing else site_loading()

    def _load_slow_sites(self) -> None:
        while self.starting:
            self._load(self.starting[-1])
            self.starting.pop()

    def _load(self, site: str) -> None:
        self._refresh(site)
        self._sites.use(site)

    def _refresh(self, site: str) -> None:
        """A failure is reported and tried again, and what is in memory stays in use."""
        with self.tasks.catching_errors(_following(site)):
            try:
                self._suggester.refresh(site)
            except Exception as error:
                if isinstance(error, InvalidInput) and error.site:
                    self.in_trouble.add(site)
                self._changed.add(site)
                raise
            self.in_trouble.discard(site)
            self._awaiting_refit.add(site)

    def _read_keys(self) -> None:
        """Keys must not seem gone during a wipe of the store, since a caller drops a post that gets 401."""
        while True:
            before, found = self.store.restore_if_wiped(), dict[str, Keys | None]()
            self._unread_keys |= self._key_notices.changed(lambda: {*self.keys, *self.store.sites()})
            for site in (sites := set(filter(self.store.has_site, self._unread_keys))):
                with isolating_site("gateway", site):
                    found[site] = read_keys(self.store, site)
            if self.store.restore_if_wiped() == before:
                break
        self.damaged_keys = sites - found.keys()
        self.keys_required |= bool(self.damaged_keys) or any(keys is not None for keys in found.values())
        new, dropped = {site: found.get(site) or {} for site in sites}, (self._unread_keys - sites) & self.keys.keys()
        if dropped or any(keys != self.keys.get(site) for site, keys in new.items()):
            self.keys = {site: keys for site, keys in sorted((self.keys | new).items()) if site not in dropped}
        self._unread_keys = set(self.damaged_keys)

    def _follow_models(self) -> None:
        """Each site catches up on a thread of its own, since a change can mean a reload."""
        self._changed |= self._model_notices.changed(self._suggester.sites)
        for site in list(self._awaiting_refit):
            self._awaiting_refit.remove(site)  # first, or a refresh that ends meanwhile would be overlooked
            if (replica := self._suggester.loaded_replica(site)) and replica.has_work_ahead:
                (self._changed if replica.refit_is_due else self._awaiting_refit).add(site)
        if not self._changed:
            return
        # A refresh that is under way may have begun before the change.
        for site in self._changed - self._sites.first_loads.sites() - self._sites.updates.sites(self):
            self._changed.remove(site)
            if self._suggester.steps(site):
                self._sites.updates.start(site, self, partial(self.refresh, site))
            else:
                self.in_trouble.discard(site)
                self.tasks.failing.pop(_following(site), None)


def _following(site: str) -> str:
    return f"follow the model of site {site}"


def gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway
