"""What a file held that teaches nothing, in sentences for the person who replays it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from tagstream.messages_pb2 import Event
from tagstream.readers.layout import MOST_NAMES_SHOWN, Layout, is_usual_for_tags, quoted
from tagstream.tags import distinct_tags

_MAX_UNREAD = 10 * MOST_NAMES_SHOWN  # each JSON row can bring new names


class ReadSummary:
    """Follows the reading of one file. `skipped` counts, by reason, the rows that are neither posts nor bad."""

    def __init__(self) -> None:
        self.skipped = Counter[str]()
        self.events = 0
        self._layout: Layout | None = None  # set by the first post that is no deletion
        self._has_text = self._has_tags = False
        self._untagged = 0
        self._unread: dict[str, None] = {}  # in the file's order
        self._unread_if_untagged: dict[str, None] = {}

    def add(self, event: Event, values: dict[str, Any], layout: Layout) -> None:
        self.events += 1
        is_tagged = event.HasField("tags")
        if (is_tagged and self._has_text and self._has_tags) or event.deleted:
            return
        self._layout = layout
        self._has_text = self._has_text or bool(event.text.strip())
        self._has_tags = self._has_tags or (is_tagged and bool(distinct_tags(event.tags.names)))
        self._untagged += not is_tagged
        if len(self._unread) < _MAX_UNREAD:
            self._unread |= (unread := dict.fromkeys(layout.unread(values)))
            if not is_tagged:
                self._unread_if_untagged |= unread

    def skipped_rows(self) -> str:
        """Empty if there were none."""
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.most_common())
        return f"Skipped {_counted(self.skipped.total(), 'row')}: {reasons}." if reasons else ""

    def notes(self) -> Iterator[str]:
        if self.skipped:
            yield self.skipped_rows()
        if self._layout is None:
            return
        if not self._has_text:
            empty = quoted(self._layout.columns["text"])
            yield f"Warning: {empty} is empty in every post, so no words were learned.{self._advice('text')}"
        if not self._has_tags:
            yield f"Warning: no post has a tag, so nothing was learned.{self._advice('tags')}"
        elif self._untagged:
            note = f"{_counted(self._untagged, 'post')} had no tags, and taught nothing."
            if unread := list(filter(is_usual_for_tags, self._unread_if_untagged)):
                note = f"Warning: {note} Not read: {quoted(unread)}. Repeat --tags-column to read several fields."
            yield note

    def _advice(self, field: str) -> str:
        return f" Not read: {quoted(self._unread)}. Name the {field} with --{field}-column." if self._unread else ""


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
