"""Tags' own names as evidence: they speak for a tag from its first use on."""

import numpy as np

from tagstream.model.shortlist import WIDTH
from tagstream.model.spelled import Spelled, name_keys, spelled_tags
from tagstream.model.tables.arrays import (
    Floats,
    GrowingLists,
    Ints,
    Lists,
    Longs,
    Texts,
    Votes,
    at,
    grown,
    inlined,
    kernel,
    pick,
    span,
)
from tagstream.model.tables.counts import TAG, CountTable, count, leading, leading_total
from tagstream.model.tables.index import Index
from tagstream.model.tables.keys import TermKeys
from tagstream.model.tables.keytable import KeyTable, Slots
from tagstream.model.tables.rocchio import Idf
from tagstream.model.tables.rows import TOTAL, Rows
from tagstream.text.analyzer import Analyses

VOTING = 12  # the most used tags that get the vote of a word in their name

# Each feature with the smallest value that matters.
FEATURES = {
    "words": 1.0,  # how many the name has
    "share": 0.3,  # of the name's words that the text holds, by idf
    "weight": 2.0,  # the idf of those words
    "reliability": 1e-2,  # the highest P(tag | word) among them: how often has such a match meant the tag?
    "ends": 0.3,  # the share of the ends of the name's words that the text holds
}
WORDS, SHARE, WEIGHT, RELIABILITY, ENDS = range(len(FEATURES))


class Names:
    def __init__(self, words: Index, hints: Index) -> None:
        self._word_index, self._hint_index = words, hints
        self._words, self._hints = GrowingLists(1), GrowingLists(1)  # by tag
        self._spelling, self.lengths = np.zeros(1, np.int32), np.zeros(1, np.int32)  # by tag
        self._spellings = KeyTable()
        self._by_word, self._by_spelling = CountTable(), CountTable()  # each cell counts the uses of its tag

    def __len__(self) -> int:
        return self._words.size

    def extend(self, names: Analyses) -> None:
        """Take in the names of the next tags."""
        first, last = len(self), len(self) + len(names.words)
        keys, spelled = TermKeys.of(Texts.of(names.terms)), Texts.of(names.words)
        self._words.extend(self._word_index.number(keys.words))
        self._hints.extend(self._hint_index.number(keys.hints))
        self._spelling, self.lengths = grown(self._spelling, last), grown(self.lengths, last)
        self._spelling[first:last] = self._spellings.number(name_keys(spelled))
        self.lengths[first:last] = np.diff(spelled.starts)

    def count(self, tags: Ints, sign: int) -> None:
        """Count one use of each of `tags` in or out."""
        singly = np.arange(len(tags) + 1)
        self._by_word.reserve(self._word_index.size)
        self._by_word.add(pick(self._words.lists, tags.astype(np.int64)), Lists(singly, tags), sign)
        self._by_spelling.add(Lists(singly, self._spelling[tags]), Lists(singly, tags), sign)

    def spelled_in(self, words: Texts) -> Spelled:
        return spelled_tags(words, self._spellings.slots, self._by_spelling.rows)

    def votes(self, words: Lists) -> Votes:
        """Each word votes for the tags that have it in their name, more for those with short names."""
        return _votes(self._by_word.rows, self._words.lists.starts, words)

    def describe(self, words: Lists, hints: Lists, idf: Idf, tags: Ints, out: Floats, first: int) -> None:
        table = self._word_index.counts
        _describe_words(self._words.lists, words, table.rows, table.places.slots, idf, tags, out, first)
        _describe_ends(self._hints.lists, hints, tags, out, first)


@kernel
def _votes(by_word: Rows, name_starts: Longs, words: Lists) -> Votes:
    heads, cells, _ = by_word
    starts, size = np.zeros(len(words.starts), np.int64), 0
    total = leading_total(heads, cells, words.values, VOTING)
    tags, weights = np.empty(total, np.int32), np.empty(total, np.float32)
    for post in range(len(starts) - 1):
        for i in span(words.starts, post):
            for cell in leading(heads, cells, words.values[i], VOTING):
                tag = cells[cell, TAG]
                tags[size], weights[size] = tag, 1 / (name_starts[tag + 1] - name_starts[tag]) ** 2
                size += 1
        starts[post + 1] = size
    return Votes(starts, tags, weights)


@inlined
def _holds(terms: Lists, post: int, term: int) -> bool:
    found = False
    for i in span(terms.starts, post):
        found |= terms.values[i] == term
    return found


@kernel
def _describe_words(
    names: Lists, words: Lists, table: Rows, places: Slots, idf: Idf, tags: Ints, out: Floats, first: int
) -> None:
    heads, cells, _ = table
    for post in range(len(tags)):
        for place in range(WIDTH):
            tag, total, held, reliability = tags[post, place], 1e-6, 0.0, 0.0
            for j in span(names.starts, tag):
                word = names.values[j]
                weight = idf.by_level[idf.levels[at(word)]]
                total += weight
                if _holds(words, post, word):
                    held += weight
                    together = count(heads, cells, places, word, tag)
                    reliability = max(reliability, (together + 0.5) / (heads[word, TOTAL] + 2))
            out[post, first + WORDS, place] = names.starts[tag + 1] - names.starts[tag]
            out[post, first + SHARE, place] = held / total
            out[post, first + WEIGHT, place] = held
            out[post, first + RELIABILITY, place] = reliability


@kernel
def _describe_ends(names: Lists, hints: Lists, tags: Ints, out: Floats, first: int) -> None:
    for post in range(len(tags)):
        for place in range(WIDTH):
            tag, held = tags[post, place], 0
            for j in span(names.starts, tag):
                held += _holds(hints, post, names.values[j])
            out[post, first + ENDS, place] = held and held / (names.starts[tag + 1] - names.starts[tag])
