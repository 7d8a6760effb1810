"""The ledger's rules: whose it is, what an event leaves in it, and which of two events for one post wins."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from tagstream.learning_cost import learned_terms
from tagstream.messages_pb2 import Arrival, Entry, Event
from tagstream.tags import distinct_tags

MAX_CLOCK_SKEW_MS = 60_000


@dataclass(frozen=True)
class ModelId:
    """One of a site's models: a ledger with its text settings and its decider's weights. A site is a plain string.

    A site's first model has no suffix, and each one that a rebuild adds has a random one.

    >>> str(ModelId("cooking")), ModelId.parse("cooking#9f2c")
    ('cooking', ModelId(site='cooking', suffix='9f2c'))
    """

    site: str
    suffix: str = ""

    def __str__(self) -> str:
        """The name in stores and messages."""
        return f"{self.site}#{self.suffix}" if self.suffix else self.site

    @classmethod
    def parse(cls, name: str) -> Self:
        site, _, suffix = name.partition("#")
        return cls(site, suffix)


Owner = str | ModelId  # a site, or one of its models


def site_of(owner: Owner) -> str:
    return owner.site if isinstance(owner, ModelId) else owner


def entry_for(event: Event, terms: str) -> Entry:
    """The entry that an event asks for. A deleted or untagged post leaves a tombstone, with no text."""
    entry = Entry()  # assigning fields is quicker than passing them
    entry.id = event.id
    if event.HasField("version"):
        entry.version = event.version
    if event.HasField("arrival"):
        entry.arrival.CopyFrom(event.arrival)
    if event.HasField("tags") and not event.deleted:
        (tags := entry.tags).SetInParent()
        tags.names.extend(distinct_tags(event.tags.names[:]).values())
        entry.terms = learned_terms(terms, len(tags.names))
    return entry


def is_learned(entry: Entry) -> bool:
    """Whether the entry counts towards the sums, as a tombstone does not."""
    return entry.HasField("tags")


def supersedes(new: Entry | Event, old: Entry | Event) -> bool:
    """The higher version wins. At equal or absent versions the later event does."""
    if new.HasField("version") and old.HasField("version") and new.version != old.version:
        return new.version > old.version
    if new.HasField("arrival") and old.HasField("arrival"):
        return _is_no_earlier(new.arrival, old.arrival)
    return True


def _is_no_earlier(new: Arrival, old: Arrival) -> bool:
    """A broker's clock can step back, and a new leader's can be behind, so within a partition the offset decides.

    Over longer spans the clock does: the topic may have been made anew, and its offsets then mean nothing.
    """
    comparable = new.HasField("partition") and old.HasField("partition") and new.partition == old.partition
    if comparable and new.offset != old.offset and abs(new.time_ms - old.time_ms) <= MAX_CLOCK_SKEW_MS:
        return new.offset > old.offset
    return (new.time_ms, new.offset) >= (old.time_ms, old.offset)


def resolve_entries(stored: Mapping[str, Entry], offered: Iterable[Entry]) -> dict[str, Entry]:
    """The entries to write, by post id and in the order of their last change, once `offered` meets `stored`.

    An entry without a version inherits the stored one, so that an older version stays stale after it.
    """
    written: dict[str, Entry] = {}
    for entry in offered:
        old = written.get(entry.id) or stored.get(entry.id)
        if old is not None:
            if not supersedes(entry, old):
                continue
            if old.HasField("version") and not entry.HasField("version"):
                entry = Entry.FromString(entry.SerializeToString())
                entry.version = old.version
            if entry == old:
                continue
            written.pop(entry.id, None)
        written[entry.id] = entry
    return written
