"""The ledger's rules: whose it is, what an event leaves in it, and which of two events for one post wins."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import repeat
from typing import Self
from zlib import crc32

from tagstream.learning_cost import learned_terms
from tagstream.messages_pb2 import (
    ORIGIN_LIVE,
    ORIGIN_REPLAY,
    ORIGIN_UNSPECIFIED,
    Arrival,
    Entry,
    Event,
    Origin,
    TextSettings,
)
from tagstream.tag_fields import patched_tags, rejected_since, separate_machine_tags
from tagstream.tags import distinct_tags, stored_tag_key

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


def origin_of(change: Entry | Event) -> Origin:
    if isinstance(change, Entry):
        return change.origin
    if not change.replay:
        return ORIGIN_LIVE
    return ORIGIN_UNSPECIFIED if change.overwrites else ORIGIN_REPLAY


def entry_for(
    event: Event, terms: str, body_terms: str = "", category: str = "", vector: bytes = b"", language: str = "",
    settings_hash: int = 0,
) -> Entry:  # fmt: skip
    """The entry that an event from the tokenizer asks for. A deleted post leaves a tombstone, with no text.

    An untagged post is not learned, and keeps its terms for a patch that brings its tags.
    """
    entry = Entry()  # assigning fields is quicker than passing them
    entry.id, entry.origin = event.id, origin_of(event)
    if event.HasField("version"):
        entry.version = event.version
    if event.HasField("arrival"):
        entry.arrival.CopyFrom(event.arrival)
    if event.HasField("patch"):
        entry.patch.CopyFrom(event.patch)
        entry.language, entry.settings_hash = language, settings_hash
    elif event.deleted:
        entry.erased = event.erased
    else:
        entry.text, entry.text_hash = event.text, _text_hash(event)
        if event.url or event.author or event.from_connector:
            entry.url, entry.author, entry.from_connector = event.url, event.author, event.from_connector
        if category or vector:
            entry.category, entry.vector = category, vector
        _set_tags(entry, event, terms, body_terms, language, settings_hash)
    return entry


def _set_tags(entry: Entry, post: Event, terms: str, body_terms: str, language: str, settings_hash: int) -> None:
    """Also sets what depends on the tags: how many of the terms are kept, and whether the settings are noted."""
    is_tagged = post.HasField("tags")
    names = [*distinct_tags(post.tags.names[:], language).values()] if is_tagged else []
    entry.terms = learned_terms(terms, len(names))
    if body_terms:
        entry.body_terms = learned_terms(body_terms, len(names))
    if is_tagged:
        (tags := entry.tags).SetInParent()
        tags.names.extend(names)
        if list(map(stored_tag_key, names, repeat(language))) != list(map(stored_tag_key, names)):
            entry.language = language
    else:
        entry.settings_hash = settings_hash
    if post.HasField("machine_tags"):
        entry.machine_tags.CopyFrom(post.machine_tags)
    if post.HasField("rejected_tags"):
        entry.rejected_tags.CopyFrom(post.rejected_tags)


def hash_of_settings(settings: TextSettings | None) -> int:
    return crc32(settings.SerializeToString()) if settings else 0


def has_terms(entry: Entry) -> bool:
    """False for a deleted post, and for an untagged one that release 0.1.0 stored."""
    return bool(is_learned(entry) or entry.text_hash or entry.terms)


def can_be_patched(entry: Entry | None, settings_hash: int) -> bool:
    return entry is not None and has_terms(entry) and entry.settings_hash in (0, settings_hash)


def _patched(old: Entry, change: Entry) -> Entry:
    entry = Entry(id=old.id, text=old.text, text_hash=old.text_hash, category=old.category, vector=old.vector)
    entry.url, entry.author = old.url, old.author
    entry.MergeFrom(change)
    for field in ("patch", "language", "settings_hash"):
        entry.ClearField(field)
    tags = patched_tags(old, change.patch, change.language)
    _set_tags(entry, tags, old.terms, old.body_terms, change.language, change.settings_hash)
    return entry


def _text_hash(event: Event) -> int:
    """Of the title, body and category. They are stripped, as readers of tables strip their cells."""
    content = event.text.strip()
    if event.body or event.category:
        content = f"{content}\0{event.category.strip()}\0{event.body.strip()}"
    return crc32(content.encode()) or 1


def has_content_of(entry: Entry, event: Event) -> bool:
    """Whether the event would teach what the entry does: the same texts and tags, or nothing."""
    if event.machine_tags.names:
        separate_machine_tags(event := deepcopy(event), entry.language)
    wanted = entry_for(event, "", language=entry.language)
    if wanted.HasField("patch") and has_terms(entry):
        wanted = _patched(entry, wanted)
    if not (is_learned(entry) and is_learned(wanted)):
        return is_learned(entry) == is_learned(wanted)
    return (entry.text_hash, entry.tags) == (wanted.text_hash, wanted.tags)


def is_learned(entry: Entry) -> bool:
    """Whether the entry counts towards the sums, as that of a deleted or untagged post does not."""
    return entry.HasField("tags")


def supersedes(new: Entry | Event, old: Entry | Event) -> bool:
    """The higher version wins. At equal or absent versions a live change beats a replayed one, else the later.

    An erasure beats all that came before it.
    """
    if new.erased:
        return not _came_after(old, new)
    if old.erased:
        return _may_follow_erasure(new, old)
    if new.HasField("version") and old.HasField("version") and new.version != old.version:
        return new.version > old.version
    if {origin := origin_of(new), origin_of(old)} == {ORIGIN_LIVE, ORIGIN_REPLAY}:
        return origin == ORIGIN_LIVE
    if new.HasField("arrival") and old.HasField("arrival"):
        return _is_no_earlier(new.arrival, old.arrival)
    return True


def _came_after(change: Entry | Event, other: Entry | Event) -> bool:
    """False unless both have an arrival."""
    both = change.HasField("arrival") and other.HasField("arrival")
    return both and not _is_no_earlier(other.arrival, change.arrival)


def _may_follow_erasure(new: Entry | Event, erasure: Entry | Event) -> bool:
    """Only a deliberate write does: no redelivery, no connector, and no deletion, which would lift the erasure.

    The erasure of single posts is a live change. It also keeps out a site's repeat of the erased version, and any
    replay that does not overwrite. That of a whole site has no origin, so that the site can be filled again.
    """
    if new.from_connector or (new.deleted if isinstance(new, Event) else not has_terms(new)):
        return False
    if new.HasField("arrival") and erasure.HasField("arrival") and not _came_after(new, erasure):
        return False
    origins = origin_of(new), origin_of(erasure)
    if origins == (ORIGIN_REPLAY, ORIGIN_LIVE):
        return False
    if not (new.HasField("version") and erasure.HasField("version")):
        return True
    return new.version > erasure.version if origins == (ORIGIN_LIVE, ORIGIN_LIVE) else new.version >= erasure.version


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

    An entry without a version inherits the stored one, so that an older version stays stale after it. A replayed entry
    that replaces one of another origin has no origin, so that a live event which it has outdated stays stale too.
    A patch for a post whose terms are not there changes nothing.
    """
    written: dict[str, Entry] = {}
    for entry in offered:
        old = written.get(entry.id) or stored.get(entry.id)
        if entry.HasField("patch") and not can_be_patched(old, entry.settings_hash):
            continue
        if old is not None:
            if not supersedes(entry, old):
                continue
            if entry.HasField("patch"):
                entry = _patched(old, entry)
            elif (old.rejected_tags.names or old.machine_tags.names) and _inherits_rejected_tags(entry):
                entry = deepcopy(entry)
                entry.rejected_tags.names.extend(rejected_since(old, entry, entry.language))
            if old.HasField("version") and not entry.HasField("version"):
                entry = deepcopy(entry)
                entry.version = old.version
            if entry.origin == ORIGIN_REPLAY != old.origin:
                entry = deepcopy(entry)
                entry.origin = ORIGIN_UNSPECIFIED
            if entry == old:
                continue
            written.pop(entry.id, None)
        written[entry.id] = entry
    return written


def _inherits_rejected_tags(entry: Entry) -> bool:
    return has_terms(entry) and not entry.HasField("rejected_tags")
