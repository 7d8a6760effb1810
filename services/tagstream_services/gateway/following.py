"""Keeping every site's keys and model in memory and current, so that `suggest` never waits for the store."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from tagstream.errors import TagstreamError
from tagstream_services.keys import Keys, read_keys
from tagstream_services.models import site_names
from tagstream_services.runtime import Runtime

POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


class Follower:
    """Only the store names sites here: nothing that a request says is kept."""

    def __init__(self, runtime: Runtime, *, require_keys: bool) -> None:
        self._runtime = runtime
        self.keys: dict[str, Keys] = {}  # has every site of the store
        self.keys_required = require_keys  # never turns false, even if the store is wiped
        self.loaded: set[str] = set()
        self.troubles: dict[str, str] = {}
        self._refreshing: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._loading: dict[str, Future[None]] = {}
        self._loader = ThreadPoolExecutor(2, "loader")  # a large new site holds up no loaded one

    def read_keys(self) -> None:
        store = self._runtime.store
        found = {site: read_keys(store, site) for site in site_names(store)}
        self.keys_required |= any(keys is not None for keys in found.values())
        self.keys = {site: keys or {} for site, keys in found.items()}

    def refresh(self, site: str) -> None:
        """Catch up with a site of the store. Trouble is logged, and what is in memory stays in use."""
        with self._refreshing[site], self._surviving(f"the model of site {site}"):
            self._runtime.suggester.refresh(site)
            self.loaded.add(site)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Load every site, then follow them. Keys have their own thread, so that no reload delays a revocation."""
        for site in self.keys:
            self.refresh(site)
        with self._loader, self.repeating("keys", self.read_keys), self.repeating("models", self._refresh_all):
            yield

    @contextmanager
    def repeating(self, subject: str, act: Callable[[], None], seconds: float = POLL_SECONDS) -> Iterator[None]:
        stopped = threading.Event()

        def repeat() -> None:
            while not stopped.wait(seconds):
                with self._surviving(f"the {subject}"):
                    act()

        thread = threading.Thread(target=repeat, name=subject)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _refresh_all(self) -> None:
        for site in self.keys:
            if site in self.loaded:
                self.refresh(site)
            elif site not in self._loading or self._loading[site].done():
                self._loading[site] = self._loader.submit(self.refresh, site)

    @contextmanager
    def _surviving(self, subject: str) -> Iterator[None]:
        """Logs a trouble when it begins and when it ends."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, TagstreamError)
            cause = str(error) if expected else type(error).__name__
            if self.troubles.get(subject) != cause:
                log.warning("cannot keep %s current: %s", subject, cause, exc_info=not expected)
            self.troubles[subject] = cause
        else:
            if self.troubles.pop(subject, None):
                log.info("keeping %s current again", subject)
