"""Which results are tests, and how each came out."""

from typing import NamedTuple

from tagstream.messages_pb2 import Result
from tagstream.tags import tag_key

PLACES = 5  # the suggestions of a post that count


class Guess(NamedTuple):
    key: str
    tag: str
    confidence: float
    selected: bool
    right: bool


def true_keys(result: Result) -> set[str]:
    """The tags to be found. A result is a test only if there are any: it was held out, and people gave it a tag."""
    return set(map(tag_key, result.event.tags.names)) - {""} if result.held_out else set()


def guesses(result: Result, true: set[str]) -> list[Guess]:
    """Best first."""
    return [
        Guess(key := tag_key(suggestion.tag), suggestion.tag, suggestion.confidence, suggestion.selected, key in true)
        for suggestion in result.suggestions[:PLACES]
    ]


def share(part: float, whole: float) -> float | None:
    """A share of nothing is unknown, not zero."""
    return part / whole if whole else None
