"""Examples of confident mistakes."""

from typing import Any

from tagstream.evaluation.trial import Guess
from tagstream.messages_pb2 import Event

_KEPT = 10
_LEAST_CONFIDENCE = 0.5


class Mistakes:
    """The surest first suggestions that were wrong, one for each tag, so that a single habit cannot fill the list."""

    def __init__(self) -> None:
        self._by_tag: dict[str, dict[str, Any]] = {}

    def add(self, first: Guess, event: Event) -> None:
        if first.right or first.confidence < _LEAST_CONFIDENCE:
            return
        if first.key in self._by_tag and first.confidence <= self._by_tag[first.key]["confidence"]:
            return
        self._by_tag[first.key] = {
            "id": event.id,
            "text": event.text,
            "tags": event.tags.names[:],
            "suggested": first.tag,
            "confidence": first.confidence,
        }
        if len(self._by_tag) > _KEPT:
            del self._by_tag[min(self._by_tag, key=lambda key: self._by_tag[key]["confidence"])]

    def forget(self, post_id: str) -> None:
        """The text of a deleted post must not live on in a report."""
        self._by_tag = {key: mistake for key, mistake in self._by_tag.items() if mistake["id"] != post_id}

    def figures(self) -> dict[str, Any]:
        return {"mistakes": sorted(self._by_tag.values(), key=lambda mistake: -mistake["confidence"])}
