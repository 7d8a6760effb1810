"""Which of a text's words speak for a tag."""

from collections.abc import Sequence

import numpy as np

from tagstream.model.model import Model
from tagstream.model.tables.arrays import Lists, Texts
from tagstream.model.tables.keys import TermKeys
from tagstream.model.tables.rows import TOTAL
from tagstream.text.analyzer import Analyses

MOST_REASONS = 3
_WORTH_NAMING = 0.4  # of the strongest word's pull
_SPELLED = 1.0  # the pull of a word that spells the tag's name: more than any count gives


def reasons(model: Model, typed: Sequence[str], analyses: Analyses, groups: Sequence[Sequence[int]]) -> list[list[str]]:
    """For each group of tags, the strongest of the `typed` words, in the text's order.

    `analyses` has an item for each word. A word's pull is how far it raises the tag's probability above its share.
    """
    starts, numbers = Lists.of(groups)
    pulls = np.zeros((len(typed), len(numbers)))
    shares = model.companions.rows.heads[numbers, TOTAL] / (len(model) + 2)
    keys = TermKeys.of(Texts.of(analyses.terms))
    for index, terms, weight in (model.words, keys.words, 1), (model.hints, keys.hints, 0.1):
        rows, table = index.look_up(terms), index.counts
        chances = table.lookup(rows.values, numbers)
        chances /= table.rows.heads[rows.values, TOTAL, None] + 2
        owners = np.repeat(np.arange(len(typed)), np.diff(rows.starts))
        np.maximum.at(pulls, owners, weight * np.maximum(chances - shares, chances / 100))

    spelled = model.names.spelled_in(Texts.of([" ".join(analyses.words)]))
    owners = np.repeat(np.arange(len(typed)), [words.count(" ") + 1 for words in analyses.words])
    for tag, share, (first, last) in zip(spelled.votes.tags, spelled.votes.weights, spelled.spans, strict=True):
        pulls[np.ix_(owners[first:last], numbers == tag)] += _SPELLED * share**4

    return [_strongest(typed, column) for column in np.maximum.reduceat(pulls, starts[:-1], axis=1).T]


def _strongest(typed: Sequence[str], pulls: np.ndarray) -> list[str]:
    best: dict[str, int] = {}
    for word in np.argsort(-pulls, kind="stable").tolist():
        if len(best) < MOST_REASONS and pulls[word] > _WORTH_NAMING * pulls.max():
            best.setdefault(typed[word].casefold(), word)
    return [typed[word] for word in sorted(best.values())]
