"""Candidate phrases, which could be the answer: a sentence's entities, numbers and noun phrases other than pronouns."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby

import regex

from tagstream.answers import wordnet
from tagstream.answers.parsing import Parse, Word
from tagstream.answers.question_analysis import QuestionAnalysis
from tagstream.answers.sentences import Sentence

MAX_WORDS = 10


class PhraseType(StrEnum):
    """What a phrase appears to denote. The values are part of feature names, which stored rankers hold."""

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


_ENTITY_TYPES = {
    "PERSON": PhraseType.PERSON,
    "ORG": PhraseType.ORGANISATION,
    "MONEY": PhraseType.MONEY,
    **dict.fromkeys(["GPE", "LOC", "FAC"], PhraseType.PLACE),
    **dict.fromkeys(["NORP", "LANGUAGE"], PhraseType.NATIONALITY),
    **dict.fromkeys(["EVENT", "LAW", "PRODUCT", "WORK_OF_ART"], PhraseType.NAME),
    **dict.fromkeys(["DATE", "TIME"], PhraseType.DAY),
    **dict.fromkeys(["QUANTITY", "PERCENT"], PhraseType.MEASURE),
}
_YEAR = regex.compile(
    r"(?<![\d,.])(1\d|20)\d\ds?\b|(th|st|nd|rd)\W+century|\b(b\.?c|a\.d)\b|(ll|t)(ion|housand) years ago"
)
_MONEY = regex.compile(r"\p{Sc}|\b(dollars?|pounds \d|euros?|yen|francs|cents\b)")
_MEASURE = regex.compile(r"[%°]|\d degrees\b|\bper ?cent\b")
_TIME_UNITS = {"second", "minute", "hour", "day", "week", "month", "year", "decade", "century"}
_TRIMMED = {"DET", "PRON", "PUNCT", "ADP", "CCONJ", "SCONJ", "PART", "AUX"}
_DIVIDERS = {*'()[]"“”*`_;:|', "--", "—"}


@dataclass(frozen=True)
class Candidate:
    sentence: Sentence
    parse: Parse
    span: range

    @cached_property
    def words(self) -> list[Word]:
        return self.parse.words[self.span.start : self.span.stop]

    @cached_property
    def head(self) -> Word:
        """The last word that depends on nothing in the phrase."""
        tops = [word for word in self.words if word.head == word.position or word.head not in self.span]
        return next((word for word in reversed(tops) if word.stems), tops[-1])

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset().union(*(word.stems for word in self.words))

    @property
    def start(self) -> int:
        """The offset in the passage."""
        return self.sentence.start + self.words[0].start

    @property
    def end(self) -> int:
        return self.sentence.start + self.words[-1].start + len(self.words[-1].text)

    @cached_property
    def text(self) -> str:
        return self.sentence.text[self.start - self.sentence.start : self.end - self.sentence.start]

    @cached_property
    def type(self) -> PhraseType:
        text, by_entity = self.text.lower(), _ENTITY_TYPES.get(self.head.entity)
        if _MEASURE.search(text):
            return PhraseType.MEASURE
        if _MONEY.search(text):
            return PhraseType.MONEY
        may_be_number = by_entity in (None, PhraseType.DAY)
        if may_be_number and _YEAR.search(text) and (self.head.entity == "DATE" or self.head.pos == "NUM"):
            return PhraseType.YEAR
        numbered = any(word.pos == "NUM" for word in self.words)
        if numbered and any(word.lemma in _TIME_UNITS for word in self.words):
            return PhraseType.DURATION
        if numbered and may_be_number and self.head.pos == "NUM":
            return PhraseType.NUMBER
        if by_entity:
            return by_entity
        return PhraseType.NAME if self.head.pos == "PROPN" else PhraseType.COMMON


def find_candidates(question: QuestionAnalysis, sentence: Sentence, parse: Parse) -> list[Candidate]:
    """Returns the sentence's candidate phrases, which may overlap. One that only repeats the question is left out."""
    spans = {_trimmed(parse, piece) for span in _spans(question, parse) for piece in _split_at_dividers(parse, span)}
    candidates = [Candidate(sentence, parse, span) for span in sorted(spans, key=list) if 0 < len(span) <= MAX_WORDS]
    return [candidate for candidate in candidates if candidate.stems - question.stems]


def _spans(question: QuestionAnalysis, parse: Parse) -> Iterator[range]:
    words, focus = parse.words, question.focus
    yield from parse.entities
    yield from _temperatures(words)
    for phrase in parse.noun_phrases:
        yield phrase
        # "tennis star Capriati" holds two phrases, and "Capriati's coach" may hold one that is new.
        for _, run in groupby(phrase, lambda i: (words[i].pos == "PROPN", words[i].tag == "POS")):
            positions = list(run)
            if words[positions[-1]].pos in ("NOUN", "PROPN") and words[positions[0] - 1].tag != "HYPH":
                yield range(positions[0], positions[-1] + 1)
    for word in words:
        is_bare_number = word.pos == "NUM" and not word.entity
        is_kind_asked_for = focus and word.pos in ("NOUN", "ADJ") and wordnet.is_a(word.lemma, focus.lemma)
        if is_bare_number or is_kind_asked_for:
            yield range(word.position, word.position + 1)


def _temperatures(words: list[Word]) -> Iterator[range]:
    """Finds spans such as 230°C, which spaCy splits in three and seldom marks as one phrase."""
    for word in words[1:-1]:
        if word.text == "°" and words[word.position + 1].text in ("C", "F"):
            yield range(word.position - 1, word.position + 2)


def _split_at_dividers(parse: Parse, span: range) -> Iterator[range]:
    """Splits a span at brackets, quotation marks and Markdown's stars, which spaCy's phrases may include."""
    start = span.start
    for end in [*(i for i in span if parse.words[i].text in _DIVIDERS), span.stop]:
        yield range(start, end)
        start = end + 1


def _trimmed(parse: Parse, span: range) -> range:
    """Drops articles, pronouns and punctuation from both ends of a span. A currency or percent sign stays."""
    words = parse.words[span.start : span.stop]
    kept = [word for word in words if (word.stems and word.pos not in _TRIMMED) or regex.match(r"\p{Sc}|%", word.text)]
    if not kept:
        return range(0)
    start = kept[0].position
    if start and regex.fullmatch(r"\p{Sc}", parse.words[start - 1].text):
        start -= 1
    return range(start, kept[-1].position + 1)
