"""What every store promises. One contract suite holds both stores to it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Entry

FORMAT_VERSION = 1

Swap = tuple[bytes | None, bytes | None]  # what is expected, and what replaces it; `None` is nothing
Tables = Mapping[tuple[str, str], Mapping[str, bytes | None]]  # records by site and table, then by key


def check_format(version: int, place: str) -> None:
    if version > FORMAT_VERSION:
        raise InvalidInput(
            f"{place} holds state of format {version}, and this release reads up to {FORMAT_VERSION}: upgrade Tagstream"
        )


def check_keys(keys: Iterable[str]) -> None:
    if "" in keys:  # no scan could reach it
        raise InvalidInput("a record's key cannot be empty")


@dataclass(frozen=True)
class Cursor:
    """A place in a site's ledger, whose entries stand in the order of their last change."""

    lineage: str = ""  # differs once the store may have lost or dropped what it had shown
    sequence: int = 0


@dataclass(frozen=True)
class Changes:
    entries: list[Entry]
    cursor: Cursor
    from_scratch: bool  # the reader's cursor was of another lineage: forget all, these entries start anew
    remaining: int  # writes beyond `cursor`, so at most this many entries; 0 exactly when there are none


@dataclass(frozen=True)
class Size:
    posts: int
    tags: int


class Store(ABC):
    """The ledgers, documents and records of any number of sites. Safe across threads and processes.

    Every method blocks, and raises `Unavailable` on passing trouble, having changed everything or nothing.
    Opening a store of a newer format than `FORMAT_VERSION` raises `InvalidInput`.
    """

    @abstractmethod
    def sites(self) -> list[str]:
        """The sites that have a ledger, a document or a record, sorted."""

    @abstractmethod
    def learn(self, entries: Mapping[str, Sequence[Entry]]) -> None:
        """Settle each site's entries against its ledger (`ledger.settle`) in one atomic, durable write."""

    @abstractmethod
    def changes(self, site: str, cursor: Cursor, limit: int = 5000) -> Changes:
        """The next entries written after `cursor`. From `Cursor()` on, that is the whole ledger.

        A reader that applies each entry in place of its own for that post ends up with an exact copy, whatever is
        written meanwhile. The call is cheap when nothing has changed.
        """

    @abstractmethod
    def size(self, site: str) -> Size:
        """How many posts are learned and how many tags they use. Cheap."""

    @abstractmethod
    def fingerprint(self, site: str) -> str:
        """The digest of the site's sums, for which all of them are read."""

    @abstractmethod
    def read(self, site: str, name: str) -> bytes | None:
        """One of the site's documents, such as its settings or its decider's weights."""

    @abstractmethod
    def swap(self, site: str, name: str, old: bytes | None, new: bytes | None) -> bool:
        """Replace a document if it still equals `old`, and say whether it did. `None` is no document."""

    @abstractmethod
    def put(self, site: str, table: str, records: Mapping[str, bytes | None]) -> None:
        """Write small records in one atomic, durable write. `None` removes one. A table exists while it has any."""

    @abstractmethod
    def swap_records(self, site: str, table: str, swaps: Mapping[str, Swap]) -> set[str]:
        """Replace each record that still equals the first of its pair with the second, in one atomic write.

        Returns the keys of the others, which stay as they were: `get` those again, decide again and repeat.
        """

    @abstractmethod
    def put_if(self, expected: Tables, records: Tables) -> bool:
        """Write records of any sites and tables in one atomic write, if all of `expected` stands. Says if it did."""

    @abstractmethod
    def get(self, site: str, table: str, keys: Sequence[str]) -> list[bytes | None]:
        """The record for each key, as of one moment."""

    @abstractmethod
    def scan(self, site: str, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        """The first records whose keys sort after `after`, in the order of Python's `sorted`."""

    @abstractmethod
    def count(self, site: str, table: str) -> int:
        """How many records a table has."""

    @abstractmethod
    def drop(self, site: str) -> None:
        """Remove all that is stored for a site."""

    @abstractmethod
    def close(self) -> None: ...
