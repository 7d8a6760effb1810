"""Refreshing steps on other threads, so that a long load holds up only its own site."""

import time
from concurrent.futures import Future, wait
from dataclasses import dataclass

from tagstream.errors import Unavailable
from tagstream_services.runtime.loaded_sites import LoadedSites
from tagstream_services.runtime.steps import Step

# How long all sites wait for one: a short wait costs less than setting its batch aside.
FIRST_LOAD_SECONDS, UPDATE_SECONDS = 0.1, 1.0
_PATIENCE_SECONDS = 3.0  # of one batch, after which each of its sites is waited for only briefly
_BRIEF_SECONDS = 0.02


class SiteLoading(Unavailable):
    """The site's batch was not handled. Offer it again soon."""

    def __init__(self, site: str) -> None:
        super().__init__(f"site {site} is loading")
        self.site = site


@dataclass
class _Call:
    done: Future[None]
    is_sync: bool = False
    is_late: bool = False  # a batch has waited for it in vain
    follows_late: bool = False


class BackgroundRefresher:
    """Give a step its batch only after `refresh` has returned. Not safe across threads."""

    def __init__(self, sites: LoadedSites) -> None:
        self._sites = sites
        self._calls: dict[Step, _Call] = {}  # whose results nobody has taken
        self._loaded: set[Step] = set()
        self.renew_patience()

    def renew_patience(self) -> None:
        """Call it between batches, about once a second."""
        self._patient_until = time.monotonic() + _PATIENCE_SECONDS

    def refresh(self, step: Step) -> None:
        """Raises `SiteLoading` if it takes long, and goes on with it. A later call raises what the step has raised.

        A late refresh is out of date, so another follows. That one counts even if it is late too, or a site whose
        ledger grows quickly would never get its turn.
        """

        def work() -> None:
            step.refresh()
            self._sites.use(step.site)

        if earlier := self._calls.get(step):
            self._wait(step, earlier)
            if not earlier.is_sync:
                self._take_result(step)
            if earlier.follows_late:
                return
        loader = self._sites.updates if step in self._loaded else self._sites.first_loads
        done = loader.start(step.site, step, work)
        self._calls[step] = _Call(done, follows_late=bool(earlier and earlier.is_late))
        self._wait(step, self._calls[step])
        self._take_result(step)

    def is_running(self, step: Step) -> bool:
        return step in self._calls and not self._calls[step].done.done()

    def is_late(self, step: Step) -> bool:
        return self.is_running(step) and self._calls[step].is_late

    def sync(self, step: Step, has_changed: bool) -> bool:
        """Start the step's `sync` if there is reason to. Until this says True, call it again each second."""
        if self.is_running(step):
            return False
        if call := self._calls.get(step):
            if call.is_sync and (error := call.done.exception()):
                self._start_sync(step)
                raise error
            self._take_result(step)
        if step not in self._loaded or (step.is_settled and not has_changed):
            return True
        self._start_sync(step)
        return False

    def forget(self, step: Step) -> None:
        self._calls.pop(step, None)
        self._loaded.discard(step)

    def _start_sync(self, step: Step) -> None:
        self._calls[step] = _Call(self._sites.updates.start(step.site, step, step.sync), is_sync=True)

    def _wait(self, step: Step, call: _Call) -> None:
        seconds = UPDATE_SECONDS if step in self._loaded else FIRST_LOAD_SECONDS
        if time.monotonic() > self._patient_until:
            seconds = _BRIEF_SECONDS
        if not wait([call.done], 0 if call.is_late else seconds).done:
            call.is_late = True
            raise SiteLoading(step.site)

    def _take_result(self, step: Step) -> None:
        self._calls.pop(step).done.result()
        self._loaded.add(step)
