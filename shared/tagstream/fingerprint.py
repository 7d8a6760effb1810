"""A short digest of a site's sums: equal sums give an equal fingerprint, however they are stored.

The sums form a table of post counts by tag and term, in which `ALL` stands for any tag or any term. The fingerprint
adds up count * hash(tag) * hash(term) in a prime field. That sum can be taken in any order and any grouping: by
centroid, as Redis holds the counts, or by post, as the ledger does.
"""

from collections.abc import Iterable
from functools import cache, partial
from hashlib import blake2b

from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Entry
from tagstream.tags import tag_key

ALL = ""
_PRIME = 2**127 - 1


def rows_of(entry: Entry) -> set[str]:
    """The rows of the table in which an entry counts. A marker counts in none."""
    return {ALL, *map(tag_key, entry.tags.names)} if is_learned(entry) else set()


def columns_of(entry: Entry) -> set[str]:
    """The columns in which an entry adds one to each of its rows, however often it repeats a term."""
    return {ALL, *entry.terms.split()}


def _hash(kind: bytes, name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=16, person=kind).digest())


def fingerprint_of_centroids(centroids: Iterable[tuple[str, Iterable[tuple[str, int]]]]) -> str:
    """Digest (tag key, (term, count)...) rows, the `ALL` row and column included. A tag may span several rows."""
    term_hash = cache(partial(_hash, b"term"))
    total = sum(_hash(b"tag", tag) * sum(count * term_hash(term) for term, count in row) for tag, row in centroids)
    return f"{total % _PRIME:032x}"


def fingerprint_of_ledger(entries: Iterable[Entry]) -> str:
    """Digest the sums that these entries add up to."""
    tag_hash, term_hash = cache(partial(_hash, b"tag")), cache(partial(_hash, b"term"))
    total = sum(sum(map(tag_hash, rows_of(entry))) * sum(map(term_hash, columns_of(entry))) for entry in entries)
    return f"{total % _PRIME:032x}"
