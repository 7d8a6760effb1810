"""Running one service's step for any number of sites, in the same way in both runtimes."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId, Owner, site_of
from tagstream.stores.base import Transaction, attributed_to
from tagstream.stores.notice_follower import NoticeFollower
from tagstream_services.monitoring.faults import isolating_site, report_site_fault
from tagstream_services.monitoring.recorder import Recorder
from tagstream_services.runtime.background_refresh import BackgroundRefresher, SiteLoading
from tagstream_services.runtime.batches import Batch, ResultBatch
from tagstream_services.runtime.steps import Context, Service, Step
from tagstream_services.sites.models import MODELS, site_models

SYNC_SECONDS = 1.0

SiteFaults = dict[str, InvalidInput | SiteLoading]  # by site, why its batches were not handled


class StepRunner:
    """Keeps a step for each site or model, so that one site's fault stops no other. Not safe across threads."""

    def __init__(self, service: Service, context: Context) -> None:
        self.service, self._context = service, context
        self.recorders: dict[str, Recorder] = {}  # by site, if the service makes results
        self._steps: dict[str, dict[Owner, Any]] = {}  # by site
        self._notices = NoticeFollower(context.store, [MODELS, *service.step.follows])
        self._changed, self._unsettled = set[str](), set[str]()  # the sites for the next `sync`
        self._background: BackgroundRefresher | None = None
        context.sites.holders.add(self)

    def warm_up(self) -> None:
        self.service.step.warm_up(self._context)

    def load_in_background(self) -> None:
        """For a server. From now on, a site whose model takes long to load is among the faults meanwhile."""
        if self.service.step.loads_model:
            self._background = BackgroundRefresher(self._context.sites)
            self._context.replicas.defers_fits = True

    def is_loading(self, site: str) -> bool:
        """Whether a batch of the site has met `SiteLoading`, and the next one would too."""
        return bool(self._background and any(map(self._background.is_late, self.steps(site))))

    def transform(self, batch: Batch[Any], faults: SiteFaults, arrival: float | None = None) -> Batch[Any] | None:
        """A transform's output. None if the site is among `faults`, or has just been added to them.

        A site's results are recorded in its live figures. `arrival` is for events that came by no topic.
        """
        if (site := batch.site) in faults:
            return None
        try:
            with attributed_to(site):
                output: Batch[Any] = self._refreshed_step(batch.owner)(batch)
                if isinstance(output, ResultBatch) and output.owner == site:
                    if site not in self.recorders:
                        self.recorders[site] = Recorder(self._context.store, site)
                    self.recorders[site].observe(output.results, arrival)
        except InvalidInput as error:
            self._add_fault(faults, error)
            return None
        except SiteLoading as loading:
            faults[site] = loading.with_traceback(None)
            return None
        return output

    def write(
        self, batches: Sequence[Batch[Any]], faults: SiteFaults, also: Callable[[Transaction], None] | None = None
    ) -> None:
        """Store a sink's work for all sites in one transaction, leaving out each site that is or gets among `faults`.

        `also` adds to that transaction last, and may be called several times.
        """

        def change(transaction: Transaction) -> None:
            for batch in batches:
                if batch.site not in faults:
                    with attributed_to(batch.site):
                        self._refreshed_step(batch.owner)(batch, transaction)
            if also:
                also(transaction)

        while True:
            try:
                return self._context.store.transact(change)
            except InvalidInput as error:
                self._add_fault(faults, error)

    def sync(self) -> None:
        """Call it every SYNC_SECONDS, and at the end. It visits only the sites that were used or have changed."""
        if self._background:
            self._background.renew_patience()
        if self._steps and self.service.step.uses_store:
            self._changed |= self._notices.changed(self._steps.keys) & self._steps.keys()
        for site in self._changed | self._unsettled:
            self._sync_site(site)

    def steps(self, site: str) -> Collection[Step]:
        return self._steps.get(site, {}).values()

    def release(self, site: str) -> None:
        """After `Unavailable`, the site's steps are still there."""
        if site in self._changed and not self._background:
            self._sync_site(site)
        for owner in list(self._steps.get(site, ())):
            self._discard(site, owner)
        for by_site in self._steps, self.recorders, self._context.seen_text_settings:
            by_site.pop(site, None)
        self._changed.discard(site)
        self._unsettled.discard(site)

    def _sync_site(self, site: str) -> None:
        """It frees the steps of models that have been dropped. A step that fails stays due."""
        has_changed, settled, synced = site in self._changed, True, 0
        for owner, step in (steps := list(self._steps[site].items())):
            if self._background and self._background.is_running(step):
                continue
            with isolating_site(self.service.name, site):
                if isinstance(owner, ModelId) and owner not in site_models(self._context.store, site):
                    self._discard(site, owner)
                elif self._background:
                    settled &= self._background.sync(step, has_changed)
                else:
                    step.sync()
                    settled &= step.is_settled
                synced += 1
        if recorder := self.recorders.get(site):
            with isolating_site(self.service.name, site):
                recorder.write()
        if synced == len(steps):
            self._changed.discard(site)
            (self._unsettled.discard if settled else self._unsettled.add)(site)
            if not self._steps[site]:
                self.release(site)

    def _discard(self, site: str, owner: Owner) -> None:
        step = self._steps[site].pop(owner)
        if self._background:
            self._background.forget(step)
        self._context.sites.resize(site)

    def _refreshed_step(self, owner: Owner) -> Any:
        steps = self._steps.setdefault(site := site_of(owner), {})
        self._changed.add(site)
        if owner not in steps:
            steps[owner] = self.service.step(self._context, owner)
        self._context.sites.use(site)
        if self._background:
            self._background.refresh(steps[owner])
        else:
            steps[owner].refresh()
        return steps[owner]

    def _add_fault(self, faults: SiteFaults, error: InvalidInput) -> None:
        """Raises an error that is not one site's."""
        report_site_fault(self.service.name, error)
        faults[str(error.site)] = error
