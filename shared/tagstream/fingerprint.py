"""A short digest of a site's sums: equal sums give an equal fingerprint, however they are stored.

The sums form a table of post counts by tag and term, in which `ALL` stands for any tag or any term. The fingerprint
adds up count * hash(tag) * hash(term) in a prime field. That sum can be taken in any order and any grouping: by
centroid, as Redis holds the counts, or by post, as the ledger does.

A body and category count as one term, their digest, since a count for each of their terms would cost Redis twenty
times as much as a title does. Vectors are left out, because their last bit can depend on the processor.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, partial
from hashlib import blake2b
from itertools import repeat

from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Entry
from tagstream.tags import stored_tag_key

ALL = ""
_PRIME = 2**127 - 1


def rows_of(entry: Entry) -> set[str]:
    """The rows of the table in which an entry counts. A tombstone counts in none."""
    if not is_learned(entry):
        return set()
    # Protobuf copies a list faster than it steps through one.
    return {ALL, *map(stored_tag_key, entry.tags.names[:], repeat(entry.language))}


def columns_of(entry: Entry) -> set[str]:
    """The columns in which an entry adds one to each of its rows, however often it repeats a term."""
    columns = {ALL, *entry.terms.split()}
    if entry.body_terms or entry.category:
        columns.add(" " + blake2b(f"{entry.body_terms}\0{entry.category}".encode(), digest_size=8).hexdigest())
    return columns


def change_in_sums(added: Iterable[Entry], removed: Iterable[Entry]) -> dict[str, dict[str, int]]:
    """By tag key and term, how each count changes. Those that stay as they are have no place in it."""
    terms: defaultdict[str, list[str]] = defaultdict(list)
    for entry in filter(is_learned, added):
        columns = columns_of(entry)
        for tag in rows_of(entry):
            terms[tag] += columns
    change = defaultdict(Counter[str], {tag: Counter(row) for tag, row in terms.items()})
    for entry in filter(is_learned, removed):
        columns = columns_of(entry)
        for tag in rows_of(entry):
            row = change[tag]
            for term in columns:
                row[term] -= 1
                if not row[term]:
                    del row[term]
    return {tag: row for tag, row in change.items() if row}


def _hash(kind: bytes, name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=16, person=kind).digest())


class Fingerprint:
    """A running digest, which `str` spells out."""

    def __init__(self) -> None:
        self._tag_hash, self._term_hash = cache(partial(_hash, b"tag")), cache(partial(_hash, b"term"))
        self._total = 0

    def add_centroid(self, tag: str, counts: Iterable[tuple[str, int]]) -> None:
        self._total += self._tag_hash(tag) * sum(count * self._term_hash(term) for term, count in counts)

    def add_post(self, rows: Iterable[str], columns: Iterable[str], times: int = 1) -> None:
        self._total += times * sum(map(self._tag_hash, rows)) * sum(map(self._term_hash, columns))

    def __str__(self) -> str:
        return f"{self._total % _PRIME:032x}"


def fingerprint_of_ledger(entries: Iterable[Entry]) -> str:
    """Digest the sums that these entries add up to."""
    fingerprint = Fingerprint()
    for entry in entries:
        fingerprint.add_post(rows_of(entry), columns_of(entry))
    return str(fingerprint)
