"""Suggestions as callers see them, and their JSON form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

from tagstream import messages_pb2 as messages
from tagstream.text.markup import parse_body

ABSTENTIONS = {
    messages.ABSTENTION_NONE: None,
    messages.ABSTENTION_NO_WORDS: "no_words",
    messages.ABSTENTION_UNKNOWN_WORDS: "unknown_words",
    messages.ABSTENTION_NOTHING_LEARNED: "nothing_learned",
}
EXPLANATIONS: dict[str | None, str] = {
    "no_words": "the text has no words",
    "unknown_words": "no tagged post has had any of the text's content words",
    "nothing_learned": "the site has no tagged posts yet",
}


class Suggestion(NamedTuple):
    tag: str
    confidence: float  # the chance that a person would choose the tag
    selected: bool  # the decider's yes or no
    reasons: Sequence[str] = ()  # words of the text, as typed


@dataclass(slots=True)
class Suggestions:
    """The suggestions for one text, best first. Iterate over it for `Suggestion`s."""

    tags: list[str]
    confidences: list[float]
    _selected: list[bool]
    _reasons: list[list[str]] | None
    abstention: str | None  # why there are none: a key of EXPLANATIONS

    def __len__(self) -> int:
        return len(self.tags)

    @overload
    def __getitem__(self, place: int) -> Suggestion: ...
    @overload
    def __getitem__(self, place: slice) -> list[Suggestion]: ...
    def __getitem__(self, place: int | slice) -> Suggestion | list[Suggestion]:
        if isinstance(place, slice):
            return list(self)[place]
        reasons = self._reasons[place] if self._reasons else ()
        return Suggestion(self.tags[place], self.confidences[place], self._selected[place], reasons)

    def __iter__(self) -> Iterator[Suggestion]:
        return (self[place] for place in range(len(self)))

    def to_json(self) -> dict[str, Any]:
        rows = list(map(_row, self.tags, self.confidences, self._selected))
        for row, reasons in zip(rows, self._reasons or (), strict=False):
            row["reasons"] = reasons
        return _answer(rows, self.abstention)


def drop_body(event: messages.Event) -> None:
    """Makes an event fit for a result, which is published and shown. A post without a title gets an excerpt as one.

    >>> drop_body(event := messages.Event(body="<p>My <b>loaf</b> is flat</p>"))
    >>> event.text, event.body
    ('My loaf is flat', '')
    """
    if not event.text.strip():
        event.text = parse_body(event.body).as_title()
    event.body = ""


def result_to_json(result: messages.Result) -> dict[str, Any]:
    rows = [_row(one.tag, one.confidence, one.selected) | {"present": one.present} for one in result.suggestions]
    return {"id": result.event.id} | _answer(rows, ABSTENTIONS.get(result.abstention))


def _row(tag: str, confidence: float, selected: bool) -> dict[str, Any]:
    return {"tag": tag, "confidence": round(confidence, 4), "selected": selected}


def _answer(rows: list[dict[str, Any]], abstention: str | None) -> dict[str, Any]:
    return {"suggestions": rows, "abstention": abstention} if abstention else {"suggestions": rows}
