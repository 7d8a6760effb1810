"""Learning which sites have changed, without asking each of them."""

import time
from collections.abc import Callable, Collection, Iterable

from tagstream.stores.base import Store

# A change that is made by hand leaves no notice, so sites are also named in turn, whether or not they have changed.
CHECK_SECONDS = 1.0  # between two sites
ROUND_SECONDS = 30.0  # the least time between two turns of one site
# Between two checks of all sites, while the store has no notices. Only then can a release of format 1 write to it.
FORMAT_1_SECONDS = 2.0


class NoticeFollower:
    """Follows the changes to some parts of every site, or to all parts. Not safe across threads."""

    def __init__(self, store: Store, parts: Collection[str] | None = None) -> None:
        self._store, self._parts = store, parts
        self._position = ""
        self._unchecked: list[str] = []
        self._all_at = self._round_at = self._check_at = 0.0

    def changed(self, everything: Callable[[], Iterable[str]]) -> set[str]:
        """The sites that may have changed since the last call. Read them after this call, and never before it.

        `everything` lists the sites that matter to the caller. The first call names them all, and so does one after
        the store has lost writes. A call that raises loses nothing.
        """
        notices, now = self._store.notices(self._position), time.monotonic()
        if notices.changed is not None:
            sites = {site for site, part in notices.changed if self._parts is None or part in self._parts}
            sites.update(self._next_in_turn(everything, now))
        elif notices.position or self._position or now >= self._all_at:
            sites = set(everything())
            self._all_at, self._round_at = now + FORMAT_1_SECONDS, now + ROUND_SECONDS
        else:
            sites = set()
        self._position = notices.position
        return sites

    def _next_in_turn(self, everything: Callable[[], Iterable[str]], now: float) -> list[str]:
        if not self._unchecked and now >= self._round_at:
            self._unchecked, self._round_at = list(everything()), now + ROUND_SECONDS
        if not self._unchecked or now < self._check_at:
            return []
        self._check_at = now + CHECK_SECONDS
        return [self._unchecked.pop()]
