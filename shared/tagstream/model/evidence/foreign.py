"""Evidence that a title is in another language than the site's, where a word that spells a tag may mean anything."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import TextSettings
from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource, Query
from tagstream.model.evidence.terms import Terms
from tagstream.model.tables.arrays import NONE, Floats, Ints, inner_kernel, span
from tagstream.model.tables.counts import TOTAL
from tagstream.model.tables.keys import KeyTable, Slots, get
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import CLOSED_CLASSES, Analyzer
from tagstream.text.languages import LANGUAGES
from tagstream.text.taggers import load_lexicon
from tagstream.text.term_keys import term_key

_FEATURES = {"foreign.function_words": 0.5}


class ForeignTables(NamedTuple):
    foreign: Slots  # has the keys of the foreign terms
    heads: Ints  # of the titles' words


class ForeignWords(EvidenceSource):
    """Counts other languages' function words. Each counts less the more the site uses it, as a bilingual one does."""

    features = _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._terms: Terms = earlier[Terms]
        self._foreign = _foreign_keys(posts.language)

    def tables(self) -> ForeignTables:
        return ForeignTables(self._foreign.slots, self._terms.words.table.rows.heads)

    @staticmethod
    @inner_kernel
    def describe(tables: ForeignTables, query: Query, found: int, candidates: CandidateTags, out: Floats) -> None:
        for text in range(len(candidates.tags)):
            total = 0.0
            for i in span(query.words.starts, text):
                if get(tables.foreign, query.word_keys.values[i]) != NONE:
                    total += 1 / (1 + tables.heads[query.words.values[i], TOTAL])
            out[0, text] = total


@cache
def _foreign_keys(language: str) -> KeyTable:
    (table := KeyTable()).number(np.array(sorted(map(term_key, foreign_terms(language))), np.int64))
    return table


def foreign_terms(language: str) -> frozenset[str]:
    """The terms that the function words of all languages get in this one, except those of its own common words.

    >>> sorted(foreign_terms("en") & {"una", "nicht", "the", "pan", "bread"})
    ['nicht', 'una']
    """
    words = {word for lexicon in map(load_lexicon, LANGUAGES) for word, kind in lexicon if kind in CLOSED_CLASSES}
    words.difference_update(word for word, _ in load_lexicon(language))
    analyze = Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="open"))
    return frozenset(terms.split()[0] for terms in analyze([word for word in words if len(word) > 1]).terms if terms)
