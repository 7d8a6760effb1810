"""The sites that one process has in memory, and evicting them."""

import logging
import time
from collections.abc import Collection
from functools import partial
from typing import ClassVar, NamedTuple, Protocol
from weakref import WeakSet

from tagstream.errors import TagstreamError
from tagstream.ledger import ModelId, Owner
from tagstream.stores.base import Store
from tagstream.stores.notice_follower import NoticeFollower
from tagstream.stores.snapshots import Snapshots
from tagstream_services.monitoring import metrics
from tagstream_services.runtime.loader import Loader
from tagstream_services.sites.replica import Replica
from tagstream_services.sites.replicas import Replicas

log = logging.getLogger(__name__)

IDLE_SECONDS = 5.0  # without use, before a site may be evicted
SWEEP_SECONDS = 600.0  # between two searches for stale snapshots


class _Step(Protocol):
    owner: Owner
    memory: ClassVar[int]


class StepHolder(Protocol):
    """Whatever keeps steps for sites."""

    def steps(self, site: str) -> Collection[_Step]: ...

    def release(self, site: str) -> None:
        """Store what the site's steps have not yet, and forget all about it."""


class _Site(NamedTuple):
    used_at: float
    memory: int


class LoadedSites:
    """Keeps their memory within `budget` bytes by evicting the least recently used.

    A site that is in use stays, and so does the last one used: evicting those would only have them loaded again.
    Call `use` and `resize` from any thread, and the others where the holders' `release` is safe.
    """

    def __init__(self, store: Store, replicas: Replicas) -> None:
        self.budget: int | None = None
        self.holders = WeakSet[StepHolder]()
        # Two of them, so that a loaded site's changes never queue behind other sites' first loads.
        self.first_loads, self.updates = Loader(), Loader()
        self._store, self._replicas, self._notices = store, replicas, NoticeFollower(store)
        self._sites: dict[str, _Site] = {}  # the least recently used first
        self._memory, self._warned, self._sweep_at = 0, False, 0.0
        self._used, self._resized, self._maybe_dropped = set[str](), set[str](), set[str]()

    def use(self, site: str) -> None:
        self._used.add(site)

    def resize(self, site: str) -> None:
        """Say that the site's memory may have changed, though nobody has used it."""
        self._resized.add(site)

    def evict_over_budget(self) -> None:
        """Call it about once a second."""
        self._measure_changed()
        if self._is_over_budget():
            busy = self._busy_sites()
            for site in list(self._sites)[:-1]:
                if self._is_over_budget() and self._is_idle(site) and site not in busy:
                    self._evict(site, "memory")
        if self._is_over_budget() and not self._warned:
            log.warning("the sites in use take %d MB, which is more than --site-memory", self._memory >> 20)
        self._warned = self._is_over_budget()
        metrics.LOADED_SITES.set(len(self._sites))
        metrics.SITE_MEMORY.set(self._memory)
        metrics.LOADING_SITES.set(len(self.first_loads.sites() | self.updates.slow_sites()))

    def evict_dropped(self) -> None:
        """Evict the idle sites that the store no longer has, and remove stale snapshots. Call it every second."""
        if time.monotonic() >= self._sweep_at:
            Snapshots(self._store).remove_stale()
            self._sweep_at = time.monotonic() + SWEEP_SECONDS
        self._measure_changed()
        self._maybe_dropped |= self._notices.changed(self._sites.keys) & self._sites.keys()
        for site in set(filter(self._is_idle, self._maybe_dropped)) - self._busy_sites():
            if not self._store.has_site(site):
                self._evict(site, "dropped")
                metrics.remove_sites([site])
            self._maybe_dropped.discard(site)

    def save(self) -> None:
        """Shorten the next process's loads. A site that is in a long load is passed over."""
        loading = self.first_loads.sites() | self.updates.slow_sites()
        _save([replica for model, replica in self._replicas.items() if model.site not in loading])

    def _is_over_budget(self) -> bool:
        return self.budget is not None and self._memory > self.budget

    def _is_idle(self, site: str) -> bool:
        return site not in self._used and time.monotonic() >= self._sites[site].used_at + IDLE_SECONDS

    def _busy_sites(self) -> set[str]:
        return self.first_loads.sites() | self.updates.sites()

    def _evict(self, site: str, reason: str) -> None:
        replicas = self._replicas_of(site)
        for holder in list(self.holders):
            holder.release(site)
        self._measure(site)
        if site not in self._sites:
            metrics.SITE_EVICTIONS.labels(reason).inc()
            if replicas and reason != "dropped":
                self.first_loads.start(site, self, partial(_save, replicas))

    def _measure_changed(self) -> None:
        for changed in self._used, self._resized:
            for _ in range(len(changed)):  # other threads go on adding
                self._measure(changed.pop(), used=changed is self._used)

    def _measure(self, site: str, used: bool = False) -> None:
        memory = sum(part.memory for part in self._steps_of(site)) + sum(one.memory for one in self._replicas_of(site))
        old = self._sites.get(site)
        self._memory += memory - (old.memory if old else 0)
        if used or not memory:
            self._sites.pop(site, None)
        if not memory:
            self._maybe_dropped.discard(site)
            return
        self._sites[site] = _Site(old.used_at if old and not used else time.monotonic(), memory)
        if not old:
            metrics.SITE_LOADS.inc()
            self._maybe_dropped.add(site)

    def _steps_of(self, site: str) -> list[_Step]:
        return [step for holder in list(self.holders) for step in holder.steps(site)]

    def _replicas_of(self, site: str) -> list[Replica]:
        models = {step.owner for step in self._steps_of(site) if isinstance(step.owner, ModelId)}
        return [replica for model in models if (replica := self._replicas.loaded.get(model))]


def _save(replicas: list[Replica]) -> None:
    while replicas:
        try:
            replicas.pop().save()
        except (TagstreamError, OSError) as error:
            log.warning("cannot save a model, so its next load takes longer: %s", error)
