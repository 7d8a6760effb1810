"""Where the question's words stand in a sentence, and how near a candidate is to them."""

import math
from collections.abc import Sequence

from tagstream.answers import wordnet
from tagstream.answers.ask import Ask, Wanted
from tagstream.answers.candidates import Candidate
from tagstream.answers.parsing import Parse, Word


class Landmarks:
    def __init__(self, ask: Ask, parse: Parse) -> None:
        self._ask, self._parse = ask, parse
        self._predicates = [word for word in parse.words if paraphrases(ask.predicate, word)]
        self._foci = [word for word in parse.words if ask.focus and paraphrases(ask.focus, word)]
        self._by_stem: dict[str, list[Word]] = {}
        for word in parse.words:
            for stem in word.stems & ask.stems:
                self._by_stem.setdefault(stem, []).append(word)

    def nearness(self, candidate: Candidate) -> dict[str, float]:
        """Near counts words along the line, and linked counts dependencies. Both are 1 for a neighbour."""
        span, distances = candidate.span, self._parse.distances(candidate.head)

        def near(words: Sequence[Word]) -> float:
            gaps = (max(span[0] - word.at, word.at - span[-1]) for word in words if word.at not in span)
            return 3 / (2 + min(gaps, default=math.inf))

        def linked(words: Sequence[Word]) -> float:
            return 2 / (1 + min((distances[word.at] for word in words if word.at not in span), default=math.inf))

        near_each, linked_each = ([measure(words) for words in self._by_stem.values()] for measure in (near, linked))
        counts_focus = any(word.at == candidate.head.head for word in self._foci)
        return {
            "near a question word": max(near_each, default=0),
            "near all question words": 2 * math.fsum(near_each) / len(self._ask.stems),
            "linked to a question word": max(linked_each, default=0),
            "linked to all question words": 2 * math.fsum(linked_each) / len(self._ask.stems),
            "sentence has the predicate": near(self._predicates) > 0,
            "near the predicate": near(self._predicates),
            "linked to the predicate": linked(self._predicates),
            "near the focus": near(self._foci),
            "linked to the focus": linked(self._foci),
            "counts the focus": self._ask.wanted == Wanted.COUNT and counts_focus,
        }


def paraphrases(asked: Word, word: Word) -> bool:
    """Whether two words are forms of one word, synonyms, or a verb and its noun."""
    if not (asked.stems and word.stems):
        return False
    return bool(asked.stems & word.stems or asked.lemma == word.lemma or _family(asked) & _family(word))


def _family(word: Word) -> frozenset[int]:
    if word.pos not in ("NOUN", "VERB"):
        return frozenset()
    return wordnet.family(word.lemma, "v" if word.pos == "VERB" else "n")
