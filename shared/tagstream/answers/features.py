"""How well a candidate suits a question, as named numbers of about 0 to 1. No feature names a word of the text."""

import math
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby
from statistics import fmean

from tagstream.answers import wordnet
from tagstream.answers.ask import HYPERNYMS, Ask, Wanted
from tagstream.answers.candidates import Candidate, Form
from tagstream.answers.landmarks import Landmarks, paraphrases
from tagstream.answers.parsing import Parse, Word

Features = dict[str, float]

_NAMES = {Form.PERSON, Form.PLACE, Form.ORGANISATION, Form.NAME}
_FIGURES = {Form.YEAR, Form.DAY, Form.DURATION, Form.NUMBER, Form.MONEY, Form.MEASURE}

# The forms that fit each type of question, and those that may: spaCy often mistakes one sort of name for another.
_FITS: dict[Wanted, tuple[set[Form], set[Form]]] = {
    Wanted.PERSON: ({Form.PERSON}, _NAMES),
    Wanted.PLACE: ({Form.PLACE}, _NAMES),
    Wanted.ORGANISATION: ({Form.ORGANISATION}, _NAMES),
    Wanted.NATIONALITY: ({Form.NATIONALITY}, _NAMES),
    Wanted.NAME: (_NAMES, {Form.NATIONALITY}),
    Wanted.DATE: ({Form.YEAR}, {Form.DAY}),
    Wanted.DURATION: ({Form.DURATION}, {Form.NUMBER}),
    Wanted.COUNT: ({Form.NUMBER}, {Form.MEASURE}),
    Wanted.MONEY: ({Form.MONEY}, {Form.NUMBER}),
    Wanted.MEASURE: ({Form.MEASURE}, {Form.NUMBER, Form.MONEY, Form.DURATION}),
    Wanted.KIND: ({Form.COMMON}, {Form.NATIONALITY}),
    Wanted.EXPANSION: (set(), _NAMES | {Form.COMMON}),
    Wanted.THING: (set(), _NAMES | {Form.COMMON, Form.NATIONALITY}),
}
_FUNCTIONS = {"nsubj": "agent", "agent": "agent", "dobj": "patient", "nsubjpass": "patient", "attr": "attribute"}


def describe(ask: Ask, candidates: Sequence[Candidate]) -> list[Features]:
    """The features of all of a question's candidates, given by sentence with the most relevant first."""
    best = max((candidate.excerpt.relevance for candidate in candidates), default=0) or 1
    sources: dict[str, dict[int, float]] = defaultdict(dict)  # for each stem, the weight of each reply that offers it
    for candidate in candidates:
        for stem in candidate.stems:
            sources[stem].setdefault(candidate.excerpt.passage, (candidate.excerpt.relevance / best) ** 2)
    support = {stem: math.fsum(weights.values()) for stem, weights in sources.items()}
    described = []
    for excerpt, group in groupby(candidates, lambda candidate: candidate.excerpt):
        neighbours = list(group)
        landmarks = Landmarks(ask, neighbours[0].parse)
        for candidate in neighbours:
            from_others = [support[stem] - sources[stem][excerpt.passage] for stem in candidate.stems - ask.stems]
            described.append(
                {
                    "bias": 1,
                    "relevance": excerpt.relevance,
                    "relevance against the best": excerpt.relevance / best,
                    "agreement between replies": fmean(map(math.log1p, from_others)),
                }
                | _type(ask, candidate)
                | _orthographic(ask, candidate)
                | _syntactic(ask, candidate)
                | _semantic(ask, candidate)
                | landmarks.nearness(candidate)
            )
    return described


def _type(ask: Ask, candidate: Candidate) -> Features:
    sure, possible = _FITS[ask.wanted]
    form = candidate.form
    fits = form in sure or form in possible
    return {
        "type fits": form in sure,
        "type may fit": fits,
        "figure for words or the reverse": (form in _FIGURES) != bool(sure & _FIGURES),
        f"{form} for {ask.wanted}": 0.5,  # small, so that the penalty on weights holds these many rare ones back
    }


def _orthographic(ask: Ask, candidate: Candidate) -> Features:
    words, parse = candidate.words, candidate.parse
    initials = "".join(word.lower[0] for word in words if word.stems)
    focus = ask.focus.stems if ask.focus else frozenset()
    return {
        "constituents spelled alike": _spelled_alike(ask.constituent.lemma, candidate.head.lemma),
        "predicates spelled alike": _spelled_alike(ask.predicate.lemma, parse.predicate(candidate.head).lemma),
        "repeats the question": len(candidate.stems & ask.stems - focus) / len(candidate.stems),
        "head repeats the question": bool(candidate.head.stems & ask.stems - focus),
        "holds the focus": bool(candidate.stems & focus),
        "spells out an acronym": ask.wanted == Wanted.EXPANSION and initials in ask.acronyms,
        "one word": len(words) == 1,
        "length": math.log(len(words)),
        "entity": candidate.span in parse.entities,
        "part of an entity": any(
            candidate.span != span and candidate.span[0] in span and candidate.span[-1] in span
            for span in parse.entities
        ),
    }


def _syntactic(ask: Ask, candidate: Candidate) -> Features:
    parse, head = candidate.parse, candidate.head
    predicate = parse.predicate(head)
    gap = abs(ask.predicate_distance - parse.lineage(head).index(predicate))
    function = _function(ask.parse, ask.constituent)
    same_function = function == _function(parse, head)
    return {
        "same function": same_function,
        "same function and predicate": same_function and paraphrases(ask.predicate, predicate),
        "same distance to the predicate": 1 / (1 + gap),
        "same side of the predicate": (ask.constituent.at < ask.predicate.at) == (head.at < predicate.at),
        "same tag": ask.constituent.tag == head.tag,
        "same predicate tag": ask.predicate.tag == predicate.tag,
        "modifier": head.dep in ("compound", "amod", "nmod", "poss"),
        "object of a preposition for when or where": ask.wanted in (Wanted.DATE, Wanted.PLACE) and head.dep == "pobj",
    }


def _semantic(ask: Ask, candidate: Candidate) -> Features:
    head, predicate = candidate.head, candidate.parse.predicate(candidate.head)
    names = (head.lemma, " ".join(word.lower for word in candidate.words))
    focus = ask.focus.lemma if ask.focus else ""
    hypernym = HYPERNYMS.get(ask.wanted, "")
    is_named_by_focus = ask.constituent.lower not in ("who", "whom") and ask.wanted != Wanted.COUNT
    return {
        "senses of the heads": wordnet.similarity(focus, head.lemma),
        "senses of the predicates": wordnet.similarity(ask.predicate.lemma, predicate.lemma, "v"),
        "kind of the focus": is_named_by_focus and any(wordnet.is_a(name, focus) for name in names),
        "kind of the type": candidate.form in _NAMES and any(wordnet.is_a(name, hypernym) for name in names),
    }


def _function(parse: Parse, word: Word) -> str:
    """A word's grammatical function, the same in the active and the passive."""
    word = next((above for above in parse.lineage(word) if above.dep not in ("appos", "conj", "pobj")), word)
    return _FUNCTIONS.get(word.dep, "adjunct" if word.dep in ("prep", "advmod", "npadvmod") else word.dep)


@lru_cache(2**14)
def _spelled_alike(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()
