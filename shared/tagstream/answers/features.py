"""Features: how well each candidate phrase suits a question, as named numbers of about 0 to 1.

No feature names a word of the text. Stored rankers hold the features' names, so those must not change.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagstream.answers import wordnet
from tagstream.answers.candidates import Candidate, PhraseType, find_candidates
from tagstream.answers.parsing import Parse, Parser, Word
from tagstream.answers.question_analysis import HYPERNYMS, QuestionAnalysis, QuestionType, analyse_question
from tagstream.answers.sentences import relevant_sentences, without_markup
from tagstream.messages_pb2 import Question

Floats = NDArray[np.float64]
Features = dict[str, float]

_NAMES = {PhraseType.PERSON, PhraseType.PLACE, PhraseType.ORGANISATION, PhraseType.NAME}
_NUMERIC = {
    PhraseType.YEAR,
    PhraseType.DAY,
    PhraseType.DURATION,
    PhraseType.NUMBER,
    PhraseType.MONEY,
    PhraseType.MEASURE,
}

# The phrase types that fit each question type, and those that may: spaCy often mistakes one sort of name for another.
_FITTING_TYPES: dict[QuestionType, tuple[set[PhraseType], set[PhraseType]]] = {
    QuestionType.PERSON: ({PhraseType.PERSON}, _NAMES),
    QuestionType.PLACE: ({PhraseType.PLACE}, _NAMES),
    QuestionType.ORGANISATION: ({PhraseType.ORGANISATION}, _NAMES),
    QuestionType.NATIONALITY: ({PhraseType.NATIONALITY}, _NAMES),
    QuestionType.NAME: (_NAMES, {PhraseType.NATIONALITY}),
    QuestionType.DATE: ({PhraseType.YEAR}, {PhraseType.DAY}),
    QuestionType.DURATION: ({PhraseType.DURATION}, {PhraseType.NUMBER}),
    QuestionType.COUNT: ({PhraseType.NUMBER}, {PhraseType.MEASURE}),
    QuestionType.MONEY: ({PhraseType.MONEY}, {PhraseType.NUMBER}),
    QuestionType.MEASURE: ({PhraseType.MEASURE}, {PhraseType.NUMBER, PhraseType.MONEY, PhraseType.DURATION}),
    QuestionType.KIND: ({PhraseType.COMMON}, {PhraseType.NATIONALITY}),
    QuestionType.EXPANSION: (set(), _NAMES | {PhraseType.COMMON}),
    QuestionType.THING: (set(), _NAMES | {PhraseType.COMMON, PhraseType.NATIONALITY}),
}
_ROLES = {"nsubj": "agent", "agent": "agent", "dobj": "patient", "nsubjpass": "patient", "attr": "attribute"}


class Phrase(NamedTuple):
    """A candidate phrase without its parse: its text, where it stands, and its stems."""

    text: str
    passage: int
    start: int
    end: int
    stems: frozenset[str]


@dataclass(frozen=True)
class QuestionFeatures:
    """The candidate phrases of a question, with their features."""

    question: Question
    phrases: list[Phrase]
    feature_names: list[str]
    features: Floats  # a row for each phrase, and a column for each name


def extract_features(question: Question, parser: Parser) -> QuestionFeatures:
    """Finds a question's candidate phrases and computes their features, for training and answering. Reads no label."""
    sentences = relevant_sentences(question.question, [passage.text for passage in question.passages])
    texts = [without_markup(question.question), *(sentence.text for sentence in sentences)]
    question_parse, *parses = parser.parse(texts)
    if not any(word.stems for word in question_parse.words):
        return QuestionFeatures(question, [], [], np.zeros((0, 0)))
    analysis = analyse_question(question_parse)
    candidates = [found for pair in zip(sentences, parses, strict=True) for found in find_candidates(analysis, *pair)]
    by_candidate = _candidate_features(analysis, candidates)
    names = sorted({name for features in by_candidate for name in features})
    rows = np.array([[features.get(name, 0) for name in names] for features in by_candidate], dtype=np.float64)
    phrases = [_phrase(question, candidate) for candidate in candidates]
    return QuestionFeatures(question, phrases, names, rows.reshape(len(phrases), len(names)))


def _phrase(question: Question, candidate: Candidate) -> Phrase:
    passage, start, end = candidate.sentence.passage, candidate.start, candidate.end
    return Phrase(question.passages[passage].text[start:end], passage, start, end, candidate.stems)


def _candidate_features(question: QuestionAnalysis, candidates: Sequence[Candidate]) -> list[Features]:
    """Returns the features of each candidate. The candidates must be grouped by sentence, the most relevant first."""
    best = max((candidate.sentence.relevance for candidate in candidates), default=0) or 1
    weights: dict[str, dict[int, float]] = defaultdict(dict)  # by stem, the weight of each reply that offers it
    for candidate in candidates:
        for stem in candidate.stems:
            weights[stem].setdefault(candidate.sentence.passage, (candidate.sentence.relevance / best) ** 2)
    support = {stem: math.fsum(by_reply.values()) for stem, by_reply in weights.items()}
    features = []
    for sentence, group in groupby(candidates, lambda candidate: candidate.sentence):
        in_sentence = list(group)
        matches = _QuestionMatches(question, in_sentence[0].parse)
        for candidate in in_sentence:
            from_others = [support[stem] - weights[stem][sentence.passage] for stem in candidate.stems - question.stems]
            features.append(
                {
                    "bias": 1,
                    "relevance": sentence.relevance,
                    "relevance against the best": sentence.relevance / best,
                    "agreement between replies": fmean(map(math.log1p, from_others)),
                }
                | _type_features(question, candidate)
                | _orthographic_features(question, candidate)
                | _syntactic_features(question, candidate)
                | _semantic_features(question, candidate)
                | matches.proximity_features(candidate)
            )
    return features


def _type_features(question: QuestionAnalysis, candidate: Candidate) -> Features:
    sure, possible = _FITTING_TYPES[question.type]
    return {
        "type fits": candidate.type in sure,
        "type may fit": candidate.type in sure or candidate.type in possible,
        "figure for words or the reverse": (candidate.type in _NUMERIC) != bool(sure & _NUMERIC),
        # Small, so that the penalty on weights keeps these many rare features from overfitting.
        f"{candidate.type} for {question.type}": 0.5,
    }


def _orthographic_features(question: QuestionAnalysis, candidate: Candidate) -> Features:
    words, parse = candidate.words, candidate.parse
    initials = "".join(word.lower[0] for word in words if word.stems)
    focus = question.focus.stems if question.focus else frozenset()
    return {
        "constituents spelled alike": _spelled_alike(question.constituent.lemma, candidate.head.lemma),
        "predicates spelled alike": _spelled_alike(question.predicate.lemma, parse.predicate(candidate.head).lemma),
        "repeats the question": len(candidate.stems & question.stems - focus) / len(candidate.stems),
        "head repeats the question": bool(candidate.head.stems & question.stems - focus),
        "holds the focus": bool(candidate.stems & focus),
        "spells out an acronym": question.type == QuestionType.EXPANSION and initials in question.acronyms,
        "one word": len(words) == 1,
        "length": math.log(len(words)),
        "entity": candidate.span in parse.entities,
        "part of an entity": any(
            candidate.span != span and candidate.span[0] in span and candidate.span[-1] in span
            for span in parse.entities
        ),
    }


def _syntactic_features(question: QuestionAnalysis, candidate: Candidate) -> Features:
    parse, head = candidate.parse, candidate.head
    predicate = parse.predicate(head)
    gap = abs(question.predicate_distance - parse.path_to_root(head).index(predicate))
    function = _grammatical_function(question.parse, question.constituent)
    same_function = function == _grammatical_function(parse, head)
    same_side = (question.constituent.position < question.predicate.position) == (head.position < predicate.position)
    asks_when_or_where = question.type in (QuestionType.DATE, QuestionType.PLACE)
    return {
        "same function": same_function,
        "same function and predicate": same_function and _are_paraphrases(question.predicate, predicate),
        "same distance to the predicate": 1 / (1 + gap),
        "same side of the predicate": same_side,
        "same tag": question.constituent.tag == head.tag,
        "same predicate tag": question.predicate.tag == predicate.tag,
        "modifier": head.dep in ("compound", "amod", "nmod", "poss"),
        "object of a preposition for when or where": asks_when_or_where and head.dep == "pobj",
    }


def _semantic_features(question: QuestionAnalysis, candidate: Candidate) -> Features:
    head, predicate = candidate.head, candidate.parse.predicate(candidate.head)
    names = (head.lemma, " ".join(word.lower for word in candidate.words))
    focus = question.focus.lemma if question.focus else ""
    hypernym = HYPERNYMS.get(question.type, "")
    is_named_by_focus = question.constituent.lower not in ("who", "whom") and question.type != QuestionType.COUNT
    return {
        "senses of the heads": wordnet.similarity(focus, head.lemma),
        "senses of the predicates": wordnet.similarity(question.predicate.lemma, predicate.lemma, "v"),
        "kind of the focus": is_named_by_focus and any(wordnet.is_a(name, focus) for name in names),
        "kind of the type": candidate.type in _NAMES and any(wordnet.is_a(name, hypernym) for name in names),
    }


def _grammatical_function(parse: Parse, word: Word) -> str:
    """A word's grammatical function, the same in the active and the passive."""
    word = next((above for above in parse.path_to_root(word) if above.dep not in ("appos", "conj", "pobj")), word)
    return _ROLES.get(word.dep, "adjunct" if word.dep in ("prep", "advmod", "npadvmod") else word.dep)


@lru_cache(2**14)
def _spelled_alike(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()


class _QuestionMatches:
    """The words of one sentence that repeat or paraphrase the question's words."""

    def __init__(self, question: QuestionAnalysis, parse: Parse) -> None:
        self._question, self._parse = question, parse
        self._predicates = [word for word in parse.words if _are_paraphrases(question.predicate, word)]
        self._foci = [word for word in parse.words if question.focus and _are_paraphrases(question.focus, word)]
        self._by_stem: dict[str, list[Word]] = {}
        for word in parse.words:
            for stem in word.stems & question.stems:
                self._by_stem.setdefault(stem, []).append(word)

    def proximity_features(self, candidate: Candidate) -> Features:
        """How close a candidate is to these words: "near" in words, "linked" in dependencies. A neighbour gets 1."""
        span, distances = candidate.span, self._parse.distances(candidate.head)

        def outside(words: Sequence[Word]) -> list[int]:
            return [word.position for word in words if word.position not in span]

        def near(words: Sequence[Word]) -> float:
            return 3 / (2 + min((max(span[0] - i, i - span[-1]) for i in outside(words)), default=math.inf))

        def linked(words: Sequence[Word]) -> float:
            return 2 / (1 + min((distances[i] for i in outside(words)), default=math.inf))

        near_each, linked_each = ([measure(words) for words in self._by_stem.values()] for measure in (near, linked))
        counts_focus = any(word.position == candidate.head.head for word in self._foci)
        return {
            "near a question word": max(near_each, default=0),
            "near all question words": 2 * math.fsum(near_each) / len(self._question.stems),
            "linked to a question word": max(linked_each, default=0),
            "linked to all question words": 2 * math.fsum(linked_each) / len(self._question.stems),
            "sentence has the predicate": near(self._predicates) > 0,
            "near the predicate": near(self._predicates),
            "linked to the predicate": linked(self._predicates),
            "near the focus": near(self._foci),
            "linked to the focus": linked(self._foci),
            "counts the focus": self._question.type == QuestionType.COUNT and counts_focus,
        }


def _are_paraphrases(asked: Word, word: Word) -> bool:
    """Whether two words are forms of one word, synonyms, or a verb and its noun."""
    if not (asked.stems and word.stems):
        return False
    return bool(asked.stems & word.stems or asked.lemma == word.lemma or _related_senses(asked) & _related_senses(word))


def _related_senses(word: Word) -> frozenset[int]:
    if word.pos not in ("NOUN", "VERB"):
        return frozenset()
    return wordnet.related_senses(word.lemma, "v" if word.pos == "VERB" else "n")
