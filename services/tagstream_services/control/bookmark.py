"""Where an unfinished replay has got to."""

import time
from contextlib import suppress
from hashlib import blake2b
from typing import Self

import orjson

from tagstream.errors import Unavailable
from tagstream.stores.base import Store
from tagstream_services.models import serving

_TABLE = "replays"
_SAVING_SECONDS = 1.0


class Bookmark:
    """Counts a source's learned events, in the site's own store, so that it is lost if they are.

    `done` starts where the last run stopped, if that had equal `conditions` and the same model; `outdated` says that
    it had not. A source without a name, such as a pipe, keeps no place. Leaving the block without an error removes it.
    """

    def __init__(self, store: Store, site: str, source: str | None, conditions: object) -> None:
        self._store, self._site = store, site
        self._key = source and _digest(source)
        self._conditions = _digest((conditions, serving(store, site)))
        stored = store.get(site, _TABLE, [self._key])[0] if self._key else None
        place = orjson.loads(stored) if stored else None
        self.outdated = bool(place and place["conditions"] != self._conditions)
        self.done: int = place["done"] if place and not self.outdated else 0
        self._save_at = 0.0

    @property
    def resumable(self) -> bool:
        return bool(self._key and self.done)

    def advance(self, events: int) -> None:
        """After a crash the last second's events are sent again, which changes nothing."""
        self.done += events
        if time.monotonic() >= self._save_at:
            self._save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            with suppress(Unavailable):  # the earlier place stands
                self._save()
        elif self._key:
            self._store.put(self._site, _TABLE, {self._key: None})

    def _save(self) -> None:
        if self._key and self.done:
            place = orjson.dumps({"conditions": self._conditions, "done": self.done})
            self._store.put(self._site, _TABLE, {self._key: place})
        self._save_at = time.monotonic() + _SAVING_SECONDS


def _digest(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=16).hexdigest()
