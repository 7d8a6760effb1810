"""Keeping a replay from undoing what a site has changed live, and counting what it passes over."""

from collections.abc import Sequence

from tagstream.ledger import has_content_of
from tagstream.messages_pb2 import ORIGIN_LIVE, Event
from tagstream.stores.base import Store
from tagstream_services.sites.models import serving_model


class LiveChanges:
    """For one replay. The ledger would refuse these events anyway, but only after they were scored and published."""

    def __init__(self, store: Store, site: str, *, overwrite: bool = False) -> None:
        self._store, self._site, self.overwrite = store, site, overwrite
        self.passed_over: set[str] = set()  # the posts that the replay would have left different with `overwrite`
        self._outdated: set[str] = set()  # the posts of which the replay has had a higher version than the live one

    def admit(self, events: Sequence[Event]) -> Sequence[Event]:
        """The events that no live change keeps out. Offering an event again counts nothing twice."""
        if self.overwrite:
            return events
        stored = self._store.entries(serving_model(self._store, self._site), [event.id for event in events])
        if not (live := {post: entry for post, entry in stored.items() if entry.origin == ORIGIN_LIVE}):
            return events
        admitted = []
        for event in events:
            if (post := event.id) not in live or post in self._outdated:
                admitted.append(event)
                continue
            if (entry := live[post]).erased:
                if not event.deleted:
                    self.passed_over.add(post)
                continue
            newer = event.version - entry.version if event.HasField("version") and entry.HasField("version") else 0
            if newer > 0:
                admitted.append(event)
                self._outdated.add(post)
            if newer == 0 and not has_content_of(entry, event):
                self.passed_over.add(post)
            elif newer >= 0:  # a post's last event decides
                self.passed_over.discard(post)
        return admitted
