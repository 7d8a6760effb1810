"""Each site's size, as metrics."""

import time

from tagstream.stores.base import Store
from tagstream_services import metrics
from tagstream_services.models import serving, site_names

_SECONDS_A_SITE = 0.05  # so that many sites cost no more than a few


class Sizes:
    """They come from the store, so every process reports the same, whoever has learned the posts."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sites: set[str] = set()
        self._due = 0.0

    def export(self) -> None:
        """Call it about once a second."""
        if time.monotonic() < self._due:
            return
        sites = set(site_names(self._store))
        for site in sites:
            size = self._store.size(serving(self._store, site))
            metrics.MODEL_POSTS.labels(site).set(size.posts)
            metrics.MODEL_TAGS.labels(site).set(size.tags)
        for site in self._sites - sites:
            metrics.MODEL_POSTS.remove(site)
            metrics.MODEL_TAGS.remove(site)
        self._sites, self._due = sites, time.monotonic() + _SECONDS_A_SITE * len(sites)
