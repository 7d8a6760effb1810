"""From a question and its replies to phrases with their features. Training and answering share this path."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagstream.answers.ask import analyse
from tagstream.answers.candidates import Candidate, find_candidates
from tagstream.answers.features import describe
from tagstream.answers.parsing import Parser
from tagstream.answers.sentences import cleaned, relevant_sentences
from tagstream.messages_pb2 import Question

Floats = NDArray[np.float64]


class Phrase(NamedTuple):
    """What is kept of a candidate once its parse has been described."""

    text: str
    passage: int
    start: int
    end: int
    stems: frozenset[str]


@dataclass(frozen=True)
class Reading:
    question: Question
    phrases: list[Phrase]
    feature_names: list[str]
    features: Floats  # a row for each phrase, and a column for each name


def read(question: Question, parser: Parser) -> Reading:
    """Never looks at the passages' labels."""
    excerpts = relevant_sentences(question.question, [passage.text for passage in question.passages])
    asked, *parses = parser.parse([cleaned(question.question), *(excerpt.text for excerpt in excerpts)])
    if not any(word.stems for word in asked.words):
        return Reading(question, [], [], np.zeros((0, 0)))
    ask = analyse(asked)
    candidates = [found for pair in zip(excerpts, parses, strict=True) for found in find_candidates(ask, *pair)]
    described = describe(ask, candidates)
    names = sorted({name for features in described for name in features})
    rows = np.array([[features.get(name, 0) for name in names] for features in described], dtype=np.float64)
    phrases = [_phrase(question, candidate) for candidate in candidates]
    return Reading(question, phrases, names, rows.reshape(len(phrases), len(names)))


def _phrase(question: Question, candidate: Candidate) -> Phrase:
    passage, start, end = candidate.excerpt.passage, candidate.start, candidate.end
    return Phrase(question.passages[passage].text[start:end], passage, start, end, candidate.stems)
