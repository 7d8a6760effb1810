"""The tags that exist on the platform, by id and by name."""

from collections.abc import Iterable, Mapping

from tagstream.messages_pb2 import PlatformTag
from tagstream.tags import tag_key
from tagstream_services.connectors.platforms.base import Platform, Tag


class Vocabulary:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._names: dict[str, str] = {}  # by id
        self._ids: dict[str, str] = {}  # by name, and by its key
        self.has_changed = False  # a tag was renamed or deleted since a caller last reset this

    def __contains__(self, tag_id: str) -> bool:
        return tag_id in self._names

    @property
    def names(self) -> Mapping[str, str]:
        """By id."""
        return self._names

    def refresh(self) -> None:
        tags = self._platform.tags()
        names = dict(tags)
        self.has_changed |= not self._names.items() <= names.items()
        self._names = names
        self._ids = {tag_key(name): tag_id for tag_id, name in tags} | {name: tag_id for tag_id, name in tags}

    def named(self, name: str) -> PlatformTag:
        return PlatformTag(id=self._ids.get(name) or self._ids.get(tag_key(name)), name=name)

    def name_of(self, tag: PlatformTag) -> str:
        """Its present name, or else its last known one."""
        return self._names.get(tag.id, tag.name)

    def existing(self, tags: Iterable[PlatformTag]) -> list[Tag]:
        """Those that exist now, as they are named now."""
        ids = (tag.id or self.named(tag.name).id for tag in tags)
        return [Tag(tag_id, self._names[tag_id]) for tag_id in ids if tag_id in self._names]
