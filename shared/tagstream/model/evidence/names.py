"""Evidence from tags' names, which is available from a tag's first use.

A text can share words with a name, or spell it out: "beautiful soup" for `beautifulsoup`, "Hochschuldidaktik" for
`Didaktik`.
"""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.evidence.terms import Terms, row_votes
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import (
    Bytes,
    Doubles,
    Floats,
    GrowingLists,
    Ints,
    Lists,
    Longs,
    Texts,
    holds,
    inner_kernel,
    kernel,
    span,
)
from tagstream.model.tables.counts import TOTAL, Counts, CountTable, count_of
from tagstream.model.tables.index import Index, TermIndex
from tagstream.model.tables.keys import term_keys
from tagstream.model.tables.posts import LearnedPosts
from tagstream.model.tables.spellings import Matches, find_names, name_keys
from tagstream.text.analyzer import Analyses

_SUFFICIENT_SHARE = 0.6  # a name that is this much of an unknown word is enough to suggest tags
_TAGS_BY_WORD = 12  # how many of the most used tags get a vote
_SPACE = ord(" ")

_FEATURES = {
    "spelled.share": 0.5,  # 1 if the text spells the name out, less if that is only part of a word
    "spelled.position": 0.3,  # 1 if it is the first name spelled out, 1/2 if the second...
    "spelled.length": 4.0,  # of the name
    "name.words": 1.0,  # how many the name has
    "name.share": 0.3,  # of the name's words that the text holds, by idf
    "name.weight": 2.0,  # the idf of those words
    "name.reliability": 1e-2,  # the highest P(tag | word) among them
    "name.ends": 0.3,  # the share of the ends of the name's words that the text holds
}
SPELLED, POSITION, LENGTH, WORDS, SHARE, WEIGHT, RELIABILITY, ENDS = range(len(_FEATURES))


class NameTables(NamedTuple):
    spellings: Index
    by_word: Counts  # in this and the last, each cell counts the uses of its tag
    words: Lists  # by tag, as are the next four
    ends: Lists
    lengths: Longs
    folded: Longs  # the key of its name by Unicode's case rules, which Maße and Masse share
    vote: Floats
    title_words: Counts
    idf: Floats
    levels: Bytes


class TagNames(EvidenceSource):
    features = _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._terms: Terms = earlier[Terms]
        self._spellings, self.by_word = TermIndex(), CountTable()
        self.words, self._ends = GrowingLists(1), GrowingLists(1)
        self._spelling, self._length, self.vote = np.zeros(1, np.int32), np.zeros(1, np.int64), np.zeros(1, np.float32)
        self._folded = np.zeros(1, np.int64)

    def add_tags(self, names: Analyses) -> None:
        spelled, (words, ends) = Texts.of(names.words), term_keys(Texts.of(names.terms))
        self.words.extend(self._terms.words.number(words))
        self._ends.extend(self._terms.minor.number(ends))
        self._spelling = np.append(self._spelling, self._spellings.rows.number(name_keys(spelled)))
        self._folded = np.append(self._folded, name_keys(Texts.of(map(str.casefold, names.words))))
        self._length = np.append(self._length, np.diff(spelled.starts))
        self.vote = np.append(self.vote, (1 / np.diff(words.starts).clip(1) ** 2).astype(np.float32) * 0.12)

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        singly = Lists(np.arange(len(tags.values) + 1), tags.values)
        self.by_word.add(self.words.pick(tags.values.astype(np.int64)), singly, sign)
        self._spellings.table.add(Lists(singly.starts, self._spelling[tags.values]), singly, sign)

    def tables(self) -> NameTables:
        self.by_word.reserve(len((terms := self._terms).words))
        by_tag = self.words.lists, self._ends.lists, self._length, self._folded, self.vote
        of_titles = terms.words.table.counts, terms.idf, terms.centroids.levels
        return NameTables(self._spellings.index, self.by_word.counts, *by_tag, *of_titles)

    @staticmethod
    @inner_kernel
    def look_up(tables: NameTables, query: Query) -> tuple[Matches, tuple[Votes, ...]]:
        """Votes for the names that a text spells out, and for names with one of its words, more for shorter names."""
        found = find_names(tables.spellings, query.texts.words)
        for text in range(len(query.recognized)):
            for i in span(found.starts, text):
                query.recognized[text] |= found.shares[i] >= np.float32(_SUFFICIENT_SHARE)
        spelled = Votes(found.starts, found.tags, found.shares * found.shares * np.float32(0.4))
        return found, (spelled, name_votes(tables.by_word, tables.vote, query.words, _TAGS_BY_WORD))

    @staticmethod
    @inner_kernel
    def describe(tables: NameTables, query: Query, found: Matches, candidates: CandidateTags, out: Floats) -> None:
        _describe_words(tables, query.words, query.minor, candidates.tags, out)
        _describe_spelling(found, tables.lengths, tables.folded, candidates.tags, out)

    @staticmethod
    @inner_kernel
    def explain(tables: NameTables, words: Query, tags: Ints, out: Doubles) -> None:
        """The words of a whole match get 1, which is more than any count gives."""
        text, typed_word = _joined(words.texts.words)
        matches = find_names(tables.spellings, text)
        for i, tag in enumerate(matches.tags):
            first, last = typed_word[matches.spans[i, 0]], typed_word[matches.spans[i, 1] - 1]
            for place in range(len(tags)):
                for word in range(first, last + 1 if tags[place] == tag else 0):
                    out[word, place] += matches.shares[i] ** 4


@kernel
def name_votes(by_word: Counts, vote: Floats, words: Lists, most: int) -> Votes:
    """Each word votes for the `most` used tags that have it in their name."""
    votes = row_votes(by_word, words, most, 1.0)
    for i, tag in enumerate(votes.tags):
        votes.weights[i] = vote[tag]
    return votes


@kernel
def _joined(texts: Texts) -> tuple[Texts, Ints]:
    """The texts as one, with spaces between them, and for each of its words the text that it came from."""
    joined = np.full(len(texts.values) + len(texts.starts), _SPACE, np.uint8)
    origins, words = np.empty(len(joined), np.int32), 0
    for text in range(len(texts.starts) - 1):
        origins[words], words = text, words + 1
        for i in range(texts.starts[text], texts.starts[text + 1]):
            joined[i + text], origins[words] = texts.values[i], text
            words += texts.values[i] == _SPACE
    return Texts(np.array([0, max(len(joined) - 2, 0)]), joined), origins


@kernel
def _describe_spelling(matches: Matches, lengths: Longs, folded: Longs, tags: Ints, out: Floats) -> None:
    """A text that spells Maße has the stem of Masse too, so that tag's features of shared words are cleared."""
    for text in range(len(tags)):
        for place in range(WIDTH):
            out[SPELLED, text, place] = out[POSITION, text, place] = out[LENGTH, text, place] = 0
        whole = 0
        for i in span(matches.starts, text):
            tag, share = matches.tags[i], matches.shares[i]
            whole += share == 1
            for place in range(WIDTH):
                if tags[text, place] == tag and share > out[SPELLED, text, place]:
                    out[SPELLED, text, place], out[LENGTH, text, place] = share, lengths[tag]
                    out[POSITION, text, place] = 1 / max(whole, 1)
        for i in span(matches.starts, text):
            for place in range(WIDTH if matches.shares[i] == 1 else 0):
                if folded[tags[text, place]] == folded[matches.tags[i]] and out[SPELLED, text, place] < 1:
                    out[SHARE:, text, place] = 0


@kernel
def _describe_words(tables: NameTables, words: Lists, minor: Lists, tags: Ints, out: Floats) -> None:
    names, ends, counts, idf, levels = tables.words, tables.ends, tables.title_words, tables.idf, tables.levels
    for text in range(len(tags)):
        for place in range(WIDTH):
            tag, total, held, reliability = tags[text, place], 1e-6, 0.0, 0.0
            for j in span(names.starts, tag):
                word = names.values[j]
                weight = idf[levels[word]]
                total += weight
                if holds(words, text, word):
                    held += weight
                    together = count_of(counts, word, tag)
                    reliability = max(reliability, (together + 0.5) / (counts.heads[word, TOTAL] + 2))
            out[WORDS, text, place] = names.starts[tag + 1] - names.starts[tag]
            out[SHARE, text, place] = held / total
            out[WEIGHT, text, place] = held
            out[RELIABILITY, text, place] = reliability
            held_ends = 0
            for j in span(ends.starts, tag):
                held_ends += holds(minor, text, ends.values[j])
            out[ENDS, text, place] = held_ends and held_ends / (ends.starts[tag + 1] - ends.starts[tag])
