"""A small but complete source of evidence. One that is listed in SOURCES also has `@inner_kernel` on its methods."""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import EvidenceSource
from tagstream.model.evidence.terms import row_votes
from tagstream.model.tables.arrays import Lists
from tagstream.model.tables.counts import COUNT, LENGTH, START, TAG, Counts, CountTable

MOST_WORDS = 8
FEATURES = {"word_count.posts": 1.0}


class WordCountTables(NamedTuple):
    counts: Counts


class WordCount(EvidenceSource):
    """Counts tags by the number of content words in a title."""

    features = FEATURES

    def __init__(self, posts, earlier):
        self._table = CountTable()
        self._table.reserve(MOST_WORDS + 2)

    def count(self, posts, tags, sign):
        self._table.add(_rows(posts.words), tags, sign)

    def tables(self):
        return WordCountTables(self._table.counts)

    @staticmethod
    def look_up(tables, query):
        rows = _rows(query.word_keys)
        query.recognized[rows.values > 3] = True
        return rows, (row_votes(tables.counts, rows, 5, 0.1),)

    @staticmethod
    def describe(tables, query, found, candidates, out):
        heads, cells, _ = tables.counts
        for text, row in enumerate(found.values):
            own = cells[heads[row, START] : heads[row, START] + heads[row, LENGTH]]
            out[0, text] = (candidates.tags[text, :, None] == own[:, TAG]) @ own[:, COUNT]

    @staticmethod
    def explain(tables, words, tags, out):
        out[-1] += 1


def _rows(words):
    sizes = np.minimum(np.diff(words.starts), MOST_WORDS)
    return Lists(np.arange(len(words.starts)), (1 + sizes).astype(np.int32))
