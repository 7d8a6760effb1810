"""A service's offset in a partition, and the sites whose records it holds back there.

A transform commits its position to its consumer group. A sink stores it in Redis, in the same write as its work, so
that whatever Redis loses is read again.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from typing import Self

import orjson

from tagstream.errors import TagstreamError
from tagstream.stores.base import NO_SITE, Store, Transaction
from tagstream_services.runtime.steps import Service

# In the metadata, the sites after this key are loading. It is no site's name, so an earlier release loses nothing.
_LOADING = "#loading"


class PositionMoved(TagstreamError):
    """Another instance has written, or Redis has lost writes. Nothing was written: go on from the stored position."""


@dataclass(frozen=True)
class Position:
    """Every record before `offset` is handled, except a held site's from its own offset on."""

    offset: int = 0
    held: Mapping[str, int] = field(default_factory=dict)
    loading: frozenset[str] = frozenset()  # the held sites that only wait for their model; the others are in trouble

    @property
    def awaited_from(self) -> int:
        """The first offset whose record will be handled without a person's help."""
        return min((self.held[site] for site in self.loading), default=self.offset)

    @property
    def metadata(self) -> str:
        """What a consumer group stores beside the offset."""
        listed = {site: start for site, start in self.held.items() if site not in self.loading}
        if self.loading:
            listed |= {_LOADING: self.awaited_from, **self.held}
        return orjson.dumps(listed).decode() if listed else ""

    @property
    def metadata_room(self) -> int:
        """The bytes that `metadata` takes once any held site is loading, and their offsets have grown tenfold."""
        return len(orjson.dumps(dict.fromkeys([_LOADING, *self.held], 10 * self.offset)))

    @classmethod
    def committed(cls, offset: int, metadata: str | None) -> Self:
        """Kafka's own tools can leave other text in the metadata."""
        held = orjson.loads(metadata) if metadata and metadata.startswith('{"') else {}
        loading = frozenset(dropwhile(_LOADING.__ne__, held)) - {_LOADING}
        held.pop(_LOADING, None)
        return cls(offset, held, loading)

    def to_bytes(self) -> bytes:
        return f"{self.offset} {self.metadata}".rstrip().encode()

    @classmethod
    def from_bytes(cls, stored: bytes | None) -> Self:
        offset, _, metadata = (stored or b"0").decode().partition(" ")
        return cls.committed(int(offset), metadata)

    def at(self, offset: int) -> "Position":
        """With the same sites held."""
        return replace(self, offset=offset)

    def with_holds(self, starts: Mapping[str, int]) -> "Position":
        """A site that is held from this position's own offset has caught up, and is no longer held."""
        held = {site: start for site, start in {**self.held, **starts}.items() if start < self.offset}
        return Position(self.offset, held, self.loading.intersection(held))

    def holding(self, site: str, offset: int, *, loading: bool) -> "Position":
        """With the site held from `offset`, unless it already is from an earlier one."""
        marked = replace(self, loading=self.loading | {site} if loading else self.loading - {site})
        return marked.with_holds({site: min(offset, self.held.get(site, offset))})


class StoredPositions:
    """A sink's positions in the store. Those of its recovery have the same table, and negative keys."""

    def __init__(self, store: Store, service: Service, *, recovery: bool = False) -> None:
        self._store, self._table, self._recovery = store, service.positions, recovery

    def read(self, partitions: Iterable[int]) -> dict[int, Position]:
        keys = {partition: self._key(partition) for partition in partitions}
        stored = self._store.get(NO_SITE, self._table, list(keys.values()))
        return dict(zip(keys, map(Position.from_bytes, stored), strict=True))

    def move(self, transaction: Transaction, old: Mapping[int, Position], new: Mapping[int, Position]) -> None:
        """Raises `PositionMoved` unless each partition of `new` stands at `old`. So a stale instance writes nothing."""
        transaction.load(NO_SITE, self._table, map(self._key, new))
        for partition, position in new.items():
            stored = Position.from_bytes(transaction.get(NO_SITE, self._table, self._key(partition)))
            if stored != old[partition]:
                raise PositionMoved(f"partition {partition} is at offset {stored.offset}, not {old[partition].offset}")
            transaction.put(NO_SITE, self._table, self._key(partition), position.to_bytes())

    def replace(self, partition: int, old: Position, new: Position) -> None:
        """The same for one partition, in a write of its own."""
        self._store.transact(lambda transaction: self.move(transaction, {partition: old}, {partition: new}))

    def _key(self, partition: int) -> str:
        return str(~partition if self._recovery else partition)
