"""The phrases of a sentence that could be an answer: noun phrases other than pronouns, entities and numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby

import regex

from tagstream.answers import wordnet
from tagstream.answers.ask import Ask
from tagstream.answers.parsing import Parse, Word
from tagstream.answers.sentences import Excerpt

MOST_WORDS = 10


class Form(StrEnum):
    """What a phrase appears to denote."""

    PERSON = "person"
    PLACE = "place"
    ORGANISATION = "organisation"
    NATIONALITY = "nationality"
    NAME = "name"
    YEAR = "year"  # any date that can be placed in history
    DAY = "day"
    DURATION = "duration"
    NUMBER = "number"
    MONEY = "money"
    MEASURE = "measure"
    COMMON = "common"


_ENTITY_FORMS = {
    "PERSON": Form.PERSON,
    "ORG": Form.ORGANISATION,
    "MONEY": Form.MONEY,
    **dict.fromkeys(["GPE", "LOC", "FAC"], Form.PLACE),
    **dict.fromkeys(["NORP", "LANGUAGE"], Form.NATIONALITY),
    **dict.fromkeys(["EVENT", "LAW", "PRODUCT", "WORK_OF_ART"], Form.NAME),
    **dict.fromkeys(["DATE", "TIME"], Form.DAY),
    **dict.fromkeys(["QUANTITY", "PERCENT"], Form.MEASURE),
}
_YEAR = regex.compile(
    r"(?<![\d,.])(1\d|20)\d\ds?\b|(th|st|nd|rd)\W+century|\b(b\.?c|a\.d)\b|(ll|t)(ion|housand) years ago"
)
_MONEY = regex.compile(r"\p{Sc}|\b(dollars?|pounds \d|euros?|yen|francs|cents\b)")
_MEASURE = regex.compile(r"[%°]|\d degrees\b|\bper ?cent\b")
_TIME_UNITS = {"second", "minute", "hour", "day", "week", "month", "year", "decade", "century"}
_EDGES = {"DET", "PRON", "PUNCT", "ADP", "CCONJ", "SCONJ", "PART", "AUX"}
_DIVIDERS = {*'()[]"“”*`_;:|', "--", "—"}


@dataclass(frozen=True)
class Candidate:
    excerpt: Excerpt
    parse: Parse
    span: range

    @cached_property
    def words(self) -> list[Word]:
        return self.parse.words[self.span.start : self.span.stop]

    @cached_property
    def head(self) -> Word:
        """The last word that depends on nothing in the phrase."""
        tops = [word for word in self.words if word.head == word.at or word.head not in self.span]
        return next((word for word in reversed(tops) if word.stems), tops[-1])

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset().union(*(word.stems for word in self.words))

    @property
    def start(self) -> int:
        """The offset in the passage."""
        return self.excerpt.start + self.words[0].start

    @property
    def end(self) -> int:
        return self.excerpt.start + self.words[-1].start + len(self.words[-1].text)

    @cached_property
    def text(self) -> str:
        return self.excerpt.text[self.start - self.excerpt.start : self.end - self.excerpt.start]

    @cached_property
    def form(self) -> Form:
        text, form = self.text.lower(), _ENTITY_FORMS.get(self.head.entity)
        if _MEASURE.search(text):
            return Form.MEASURE
        if _MONEY.search(text):
            return Form.MONEY
        if form in (None, Form.DAY) and _YEAR.search(text) and (self.head.entity == "DATE" or self.head.pos == "NUM"):
            return Form.YEAR
        numbered = any(word.pos == "NUM" for word in self.words)
        if numbered and any(word.lemma in _TIME_UNITS for word in self.words):
            return Form.DURATION
        if numbered and form in (None, Form.DAY) and self.head.pos == "NUM":
            return Form.NUMBER
        if form:
            return form
        return Form.NAME if self.head.pos == "PROPN" else Form.COMMON


def find_candidates(ask: Ask, excerpt: Excerpt, parse: Parse) -> list[Candidate]:
    """Phrases may overlap. One that only repeats the question is left out."""
    spans = {_trimmed(parse, piece) for span in _spans(ask, parse) for piece in _undivided(parse, span)}
    candidates = [Candidate(excerpt, parse, span) for span in sorted(spans, key=list) if 0 < len(span) <= MOST_WORDS]
    return [candidate for candidate in candidates if candidate.stems - ask.stems]


def _spans(ask: Ask, parse: Parse) -> Iterator[range]:
    words = parse.words
    yield from parse.entities
    yield from _temperatures(words)
    for phrase in parse.noun_phrases:
        yield phrase
        # "tennis star Capriati" holds two phrases, and "Capriati's coach" may hold one that is new.
        for _, run in groupby(phrase, lambda at: (words[at].pos == "PROPN", words[at].tag == "POS")):
            places = list(run)
            if words[places[-1]].pos in ("NOUN", "PROPN") and words[places[0] - 1].tag != "HYPH":
                yield range(places[0], places[-1] + 1)
    for word in words:
        is_bare_number = word.pos == "NUM" and not word.entity
        is_kind_asked_for = ask.focus and word.pos in ("NOUN", "ADJ") and wordnet.is_a(word.lemma, ask.focus.lemma)
        if is_bare_number or is_kind_asked_for:
            yield range(word.at, word.at + 1)


def _temperatures(words: list[Word]) -> Iterator[range]:
    """spaCy splits 230°C in three, and seldom sees that the pieces belong together."""
    for word in words[1:-1]:
        if word.text == "°" and words[word.at + 1].text in ("C", "F"):
            yield range(word.at - 1, word.at + 2)


def _undivided(parse: Parse, span: range) -> Iterator[range]:
    """spaCy's phrases run on through brackets, quotation marks and Markdown's stars."""
    start = span.start
    for end in [*(at for at in span if parse.words[at].text in _DIVIDERS), span.stop]:
        yield range(start, end)
        start = end + 1


def _trimmed(parse: Parse, span: range) -> range:
    """Without the articles, pronouns and marks at either end. A currency or percent sign stays."""
    words = parse.words[span.start : span.stop]
    kept = [word.at for word in words if (word.stems and word.pos not in _EDGES) or regex.match(r"\p{Sc}|%", word.text)]
    if not kept:
        return range(0)
    start = kept[0]
    if start and regex.fullmatch(r"\p{Sc}", parse.words[start - 1].text):
        start -= 1
    return range(start, kept[-1] + 1)
