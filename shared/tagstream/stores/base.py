"""What every store promises, and transactions on any of them. One test suite runs on both stores."""

import secrets
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import orjson
from google.protobuf.message import DecodeError

from tagstream.errors import DamagedState, InvalidInput, InvalidPost, ServerRefused, Unavailable
from tagstream.ledger import ModelId, Owner, site_of
from tagstream.messages_pb2 import Entry, Replaced

# Format 2 only adds to format 1. A store takes the new number in its first write, so that no older release misreads it.
FORMAT_VERSION = 2

DOCUMENTS = "documents"  # the table of settings and weights; it is read by key only
NO_SITE = ""  # the owner of tables that belong to the whole deployment; they are read by key only
LEDGER = "ledger"  # what a notice calls the ledger of any of a site's models
NOTICES_KEPT = 10_000
# A ledger keeps the names of this many writes, and the entries that as many changes have replaced.
HISTORY_KEPT = 65_536

Entries = Mapping[ModelId, Sequence[Entry]]
Records = Mapping[tuple[Owner, str], Mapping[str, bytes | None]]  # by owner and table, then by key; `None` is no record

T = TypeVar("T")
_ATTEMPTS = 50


class DamagedHistory(DamagedState):
    """The ledger itself may be whole, so a reader can count that again."""


@dataclass(frozen=True)
class Cursor:
    """A position in a ledger, whose entries are in the order of their last change."""

    lineage: str = ""  # lets the store tell whether it has since lost or dropped what it had shown
    sequence: int = 0
    replaced: int | None = None  # for a reader that unlearns: it has had the replacements up to this sequence number
    erasures: int = 0  # how often the ledger has been told to `forget_replaced`


@dataclass(frozen=True)
class Changes:
    entries: list[Entry]
    cursor: Cursor
    from_scratch: bool  # the reader must forget what it has: these entries start anew
    remaining: int  # writes beyond `cursor`, so at most this many entries; 0 exactly when there are none
    replaced: list[Replaced] = field(default_factory=list)  # what the reader unlearns before it learns `entries`


@dataclass(frozen=True)
class Notices:
    """What the writes after a position have changed. A part is LEDGER, a table's name or a document's name."""

    changed: set[tuple[str, str]] | None  # sites and their parts; None if anything may have changed
    position: str  # of the last write. Empty if no write has left a notice, as those of format 1 do not.


@dataclass(frozen=True)
class Size:
    posts: int
    tags: int


class Store(ABC):
    """The ledgers and records of any number of sites. Safe across threads and processes.

    Every method blocks, and raises `Unavailable` on passing trouble, having changed everything or nothing.
    """

    label: str  # what a page may call the store: no host and no path
    snapshot_folder: Path  # on this machine; it may not exist yet

    @abstractmethod
    def models(self) -> list[ModelId]:
        """Each model that has a ledger or a record, sorted. A site's own records count for its first model."""

    def sites(self) -> list[str]:
        return [model.site for model in self.models() if not model.suffix]

    @abstractmethod
    def has_site(self, site: str) -> bool:
        """Whether it is among `sites`. Cheap."""

    @abstractmethod
    def notices(self, position: str) -> Notices:
        """What was written after an earlier call's position. Its cost does not grow with the number of sites.

        Each write leaves its notice atomically. Anything may have changed if the notice at `position` is gone: it is
        not among the last NOTICES_KEPT, or the store has lost writes.
        """

    @abstractmethod
    def write(
        self, *, entries: Entries | None = None, records: Records | None = None, expected: Records | None = None
    ) -> bool:
        """The only way to write: atomic and durable. If a record is not as `expected`, it does nothing and is False.

        Each entry replaces the stored one of its post if it wins by `ledger.resolve_entries`, and the sums follow.
        """

    def transact(self, change: Callable[["Transaction"], T]) -> T:
        """Call `change` and write what it has put. If another writer changed what it read, start over."""
        for _ in range(_ATTEMPTS):
            result = change(transaction := Transaction(self))
            if transaction.commit():
                return result
        raise Unavailable("other writers keep changing the same records")

    @abstractmethod
    def changes(self, model: ModelId, cursor: Cursor, limit: int = 5000) -> Changes:
        """The next entries written after `cursor`. Cheap if there are none. `LedgerFollower` calls this.

        A reader starts anew if the store has lost what it has read, or no longer keeps the history after `cursor`.
        """

    @abstractmethod
    def forget_replaced(self, model: ModelId, through: int) -> None:
        """Remove what is kept of the entries that were replaced up to this sequence number, and count an erasure."""

    @abstractmethod
    def entries(self, model: ModelId, posts: Sequence[str]) -> dict[str, Entry]:
        """By post id, the entries that the ledger has for these posts, as of one moment."""

    def revision(self) -> object:
        """Equal to an earlier call's only if nothing has been written since. It may differ all the same."""
        return object()

    @abstractmethod
    def size(self, model: ModelId) -> Size:
        """How many posts are learned and how many tags they use. Cheap."""

    @abstractmethod
    def used_tags(self, model: ModelId, keys: Sequence[str]) -> set[str]:
        """Those of these `stored_tag_key`s that any learned post has."""

    @abstractmethod
    def fingerprint(self, model: ModelId) -> str:
        """The digest of the model's sums, for which all of them are read."""

    @abstractmethod
    def drop(self, model: ModelId) -> None:
        """Remove a model's ledger and sums."""

    @abstractmethod
    def get(self, owner: Owner, table: str, keys: Sequence[str]) -> list[bytes | None]:
        """The record for each key, as of one moment."""

    def document(self, owner: Owner, name: str) -> bytes | None:
        return self.get(owner, DOCUMENTS, [name])[0]

    @abstractmethod
    def scan(self, site: str, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        """The first records whose keys sort after `after`, in the order of Python's `sorted`."""

    def pages(self, site: str, table: str, after: str = "") -> Iterator[dict[str, bytes]]:
        """All of them, a `scan` at a time."""
        while page := self.scan(site, table, after):
            yield dict(page)
            after = page[-1][0]

    @abstractmethod
    def tables(self, site: str) -> list[str]:
        """The site's tables that have records, sorted. `DOCUMENTS` is not among them."""

    @abstractmethod
    def purge(self) -> list[str]:
        """Rewrite the store's files, so that they hold nothing that has been removed. Slow.

        Returns sentences that say what is left to the operator.
        """

    @abstractmethod
    def count(self, site: str, table: str) -> int:
        """How many records a table has."""

    @abstractmethod
    def wait_until_durable(self) -> None:
        """Return once a crash of the store can no longer undo the writes that it has acknowledged."""

    def restore_if_wiped(self) -> object:
        """Put the sites' settings back, if they are lost and have a copy. The result differs after each wipe. Cheap."""
        return None

    @abstractmethod
    def close(self) -> None: ...


class Transaction:
    """Collects one write, which takes effect only if no record that it read has changed. It sees its own writes."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._entries: defaultdict[ModelId, list[Entry]] = defaultdict(list)
        self._read: defaultdict[tuple[Owner, str], dict[str, bytes | None]] = defaultdict(dict)
        self._written: defaultdict[tuple[Owner, str], dict[str, bytes | None]] = defaultdict(dict)

    def load(self, owner: Owner, table: str, keys: Iterable[str]) -> None:
        """Read in one round trip what `get` will be asked for."""
        read = self._read[owner, table]
        if missing := [key for key in keys if key not in read]:
            read.update(zip(missing, self.store.get(owner, table, missing), strict=True))

    def get(self, owner: Owner, table: str, key: str) -> bytes | None:
        if key in (written := self._written.get((owner, table), {})):
            return written[key]
        self.load(owner, table, [key])
        return self._read[owner, table][key]

    def put(self, owner: Owner, table: str, key: str, content: bytes | None) -> None:
        self._written[owner, table][key] = content

    def learn(self, model: ModelId, entries: Iterable[Entry]) -> None:
        self._entries[model] += entries

    def commit(self) -> bool:
        if not (self._entries or self._written):
            return True
        return self.store.write(entries=self._entries, records=self._written, expected=self._read)


@contextmanager
def attributed_to(site: str) -> Iterator[None]:
    """Mark damaged state and bad settings that are met in this block as faults of this site alone."""
    try:
        try:
            yield
        except DecodeError as error:
            raise DamagedState(f"a stored record of site {site} is damaged") from error
    except InvalidInput as error:
        if not isinstance(error, InvalidPost | ServerRefused):
            error.site = site
        raise


def parse_entries(stored: Iterable[bytes], model: ModelId, address: str) -> Iterator[Entry]:
    """Neither store keeps checksums, so damage inside an entry shows only here."""
    try:
        yield from map(Entry.FromString, stored)
    except DecodeError as error:
        raise DamagedState(f"{address} is damaged: an entry of site {model.site} cannot be read") from error


def notice_of(ledgers: Iterable[ModelId], records: Records | None = None) -> str:
    """The notice that a write of these leaves, or "" for none. A random name tells it from one that was lost."""
    changed = {(model.site, LEDGER) for model in ledgers}
    for (owner, table), written in (records or {}).items():
        if written and owner != NO_SITE:
            changed.update((site_of(owner), part) for part in (written if table == DOCUMENTS else [table]))
    return orjson.dumps([secrets.token_hex(4), *changed]).decode() if changed else ""


def parse_notices(position: str, stored: Sequence[tuple[str, bytes]]) -> Notices | None:
    """From the keys and notices that begin at `notice_key(position)`. None if the one at `position` is not first."""
    if not stored or notice_position(*stored[0]) != position:
        return None
    changed = {(site, part) for _, notice in stored[1:] for site, part in orjson.loads(notice)[1:]}
    return Notices(changed, notice_position(*stored[-1]))


def notice_position(key: str, notice: bytes) -> str:
    return f"{key} {zlib.crc32(notice)}"


def notice_key(position: str) -> str:
    return position.partition(" ")[0]


def parse_replaced(stored: Iterable[bytes], cursor: Cursor, model: ModelId, address: str) -> list[Replaced]:
    """Each is the replaced entry's sequence number, a space and its record. Those past the cursor are left out."""
    try:
        parts = (one.split(b" ", 1) for one in stored)
        return [Replaced.FromString(record) for sequence, record in parts if int(sequence) <= cursor.sequence]
    except (DecodeError, ValueError) as error:
        raise DamagedHistory(f"{address} is damaged: a replaced entry of site {model.site} cannot be read") from error


def check_format(version: int, address: str) -> None:
    if version > FORMAT_VERSION:
        raise ServerRefused(
            f"{address} holds state of format {version}, and this release reads up to {FORMAT_VERSION}:"
            " upgrade Tagstream"
        )


def check_keys(records: Records) -> None:
    if any("" in table for table in records.values()):  # no scan could reach it
        raise InvalidInput("a record's key cannot be empty")
