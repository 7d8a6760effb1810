"""Running one service's step for any number of sites, in the same way in both runtimes."""

from collections.abc import Callable, Sequence
from typing import Any

from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId, Owner, site_of
from tagstream.stores.base import Transaction, attributed_to
from tagstream_services.monitoring.faults import isolating_site, report_site_fault
from tagstream_services.monitoring.recorder import Recorder
from tagstream_services.runtime.batches import Batch, ResultBatch
from tagstream_services.runtime.steps import Context, Service
from tagstream_services.sites.models import site_models

SYNC_SECONDS = 1.0

SiteFaults = dict[str, InvalidInput]  # by site, why its batches were not handled


class StepRunner:
    """Keeps a step for each site or model, so that one site's fault stops no other. Not safe across threads."""

    def __init__(self, service: Service, context: Context) -> None:
        self.service, self._context = service, context
        self.recorders: dict[str, Recorder] = {}  # by site, if the service makes results
        self._steps: dict[Owner, Any] = {}

    def warm_up(self) -> None:
        for owner in self.service.step.warm_up(self._context):
            with isolating_site(self.service.name, site_of(owner)):
                self._refreshed_step(owner)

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
        """Call it every SYNC_SECONDS, and at the end. It frees the steps of models that have been dropped."""
        for owner, step in list(self._steps.items()):
            with isolating_site(self.service.name, site_of(owner)):
                if isinstance(owner, ModelId) and owner not in site_models(self._context.store, owner.site):
                    del self._steps[owner]
                else:
                    step.sync()
        for site, recorder in self.recorders.items():
            with isolating_site(self.service.name, site):
                recorder.write()

    def _refreshed_step(self, owner: Owner) -> Any:
        if owner not in self._steps:
            self._steps[owner] = self.service.step(self._context, owner)
        self._steps[owner].refresh()
        return self._steps[owner]

    def _add_fault(self, faults: SiteFaults, error: InvalidInput) -> None:
        """Raises an error that is not one site's."""
        report_site_fault(self.service.name, error)
        faults[str(error.site)] = error
