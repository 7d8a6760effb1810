"""The fingerprint of centroids that change while they are read.

Reading all at once would stall Redis for seconds. So a few are read at a time, each time together with the entries
written since the last, and those entries bring the centroids already digested up to date. The result is that of
the moment of the last read. A wrong count in Redis stays in it, since the ledger supplies only the differences.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from tagstream.fingerprint import Fingerprint, columns_of, rows_of
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Changes, Cursor

Centroid = tuple[str, Iterable[tuple[str, int]]]

_TAGS_AT_ONCE = 1000


def fingerprint_while_written(
    read: Callable[[Cursor, Sequence[str]], tuple[Changes, list[Centroid]]], list_tags: Callable[[], set[str]]
) -> str:
    """`read` gives the changes after a cursor and, if none remain, the centroids of the first few tags."""
    changes, _ = read(Cursor(), ())
    while True:  # once for each lineage
        fingerprint, unread = Fingerprint(), list_tags()
        digested: set[str] = set()
        ledger: dict[str, bytes] = {}  # serialised, at a fraction of the memory
        centroids: list[Centroid] = []
        while True:
            for entry in changes.entries:
                rows = rows_of(entry)
                unread |= rows - digested
                if digested:
                    old = Entry.FromString(ledger.get(entry.id, b""))
                    fingerprint.add_post(rows_of(old) & digested, columns_of(old), -1)
                    fingerprint.add_post(rows & digested, columns_of(entry))
                ledger[entry.id] = entry.SerializeToString()
            for tag, counts in centroids:
                fingerprint.add_centroid(tag, counts)
                unread.remove(tag)
                digested.add(tag)
            if not unread and not changes.remaining:
                return str(fingerprint)
            changes, centroids = read(changes.cursor, list(islice(unread, _TAGS_AT_ONCE)))
            if changes.from_scratch:
                break
