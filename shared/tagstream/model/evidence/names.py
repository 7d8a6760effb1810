"""Evidence from tags' names, which is available from a tag's first use.

A text can share words with a name, or spell it out: "beautiful soup" for `beautifulsoup`, "Hochschuldidaktik" for
`Didaktik`. Spelling ignores spaces, a final s, and punctuation other than the signs of C# and C++.
"""

from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Votes
from tagstream.model.evidence.terms import TermQuery, Terms, row_votes
from tagstream.model.tables import arrays
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, Lists, Longs, Texts, at, inlined, kernel, span
from tagstream.model.tables.counts import TAG, TOTAL, CountTable, Rows, count_of, top_cells
from tagstream.model.tables.keys import EMPTY_KEY, KeyTable, Slots, extend_key, get, term_keys
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts

MOST_WORDS = 4  # that one name may span
SHORTEST_PART = 4  # bytes of a name that counts inside a longer word
_SUFFICIENT_SHARE = 0.6  # a name that is this much of an unknown word is enough to suggest tags
_LONGEST_WORD = 48
_MOST_SPELLINGS = MOST_WORDS + 2 * _LONGEST_WORD  # for each word
_TAGS_BY_SPELLING, _TAGS_BY_WORD = 8, 12  # how many of the most used tags get a vote
_MOST_MATCHES = 64  # for each text
_SPACE, _DOT, _APOSTROPHE, _AMPERSAND, _S = b" .'&s"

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


class Matches(NamedTuple):
    """The names spelled out in each text, laid out like `Lists`."""

    starts: Longs
    tags: Ints
    shares: Floats  # 1 for a match of whole words, or else the name's share of the word
    spans: Ints  # the first word of the match, and the word after its last


class TagNames(EvidenceSource[tuple[Matches, TermQuery]]):
    features = _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._terms: Terms = earlier[Terms]
        self._by_spelling, self.by_word = CountTable(), CountTable()  # each cell counts the uses of its tag
        self._spellings = KeyTable()  # the rows of `_by_spelling`
        self.words, self._ends = arrays.GrowingLists(1), arrays.GrowingLists(1)  # by tag, as are the next four
        self._spelling, self._length, self.vote = np.zeros(1, np.int32), np.zeros(1, np.int64), np.zeros(1, np.float32)
        self._folded = np.zeros(1, np.int64)  # the key of its name by Unicode's case rules, which Maße and Masse share

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        if new_tags.words:
            names, (words, ends) = Texts.of(new_tags.words), term_keys(Texts.of(new_tags.terms))
            self.words.extend(self._terms.words.number(words))
            self._ends.extend(self._terms.minor.number(ends))
            self._spelling = np.append(self._spelling, self._spellings.number(_name_keys(names)))
            self._folded = np.append(self._folded, _name_keys(Texts.of(map(str.casefold, new_tags.words))))
            self._length = np.append(self._length, np.diff(names.starts))
            self.vote = np.append(self.vote, (1 / np.diff(words.starts).clip(1) ** 2).astype(np.float32) * 0.12)

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        singly = Lists(np.arange(len(tags.values) + 1), tags.values)
        self.by_word.add(self.words.pick(tags.values.astype(np.int64)), singly, sign)
        self._by_spelling.add(Lists(singly.starts, self._spelling[tags.values]), singly, sign)

    def refresh(self) -> None:
        self.by_word.reserve(len(self._terms.words))

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> tuple[Matches, TermQuery]:
        return _find_names(Texts.of(texts.words), self._spellings.slots, self._by_spelling.rows), earlier[Terms]

    def propose(self, query: tuple[Matches, TermQuery]) -> list[Votes]:
        """Votes for the names that a text spells out, and for names with one of its words, more for shorter names."""
        found, (starts, tags, _) = query[0], row_votes(self.by_word.rows, query[1].words, _TAGS_BY_WORD, 1.0)
        return [Votes(found.starts, found.tags, found.shares**2 * 0.4), Votes(starts, tags, self.vote.take(tags))]

    def unrecognized(self, query: tuple[Matches, TermQuery], texts: list[int]) -> list[int]:
        starts, _, shares, _ = query[0]
        return [text for text in texts if shares[starts[text] : starts[text + 1]].max(initial=0) < _SUFFICIENT_SHARE]

    def describe(self, query: tuple[Matches, TermQuery], candidates: CandidateTags, out: Floats) -> None:
        names, ends, tags, terms = self.words.lists, self._ends.lists, candidates.tags, self._terms
        (matches, (words, minor, _)), table, levels = query, terms.words.counts, terms.centroids.levels
        _describe_words(names, ends, words, minor, table.rows, table.places.slots, terms.idf, levels, tags, out)
        _describe_spelling(matches, self._length, self._folded, tags, out)

    def explain(self, words: AnalyzedPosts, tags: Ints, out: arrays.Doubles) -> None:
        """The words of a whole match get 1, which is more than any count gives."""
        matches = _find_names(Texts.of([" ".join(words.words)]), self._spellings.slots, self._by_spelling.rows)
        typed_word = np.repeat(np.arange(len(out)), [parts.count(" ") + 1 for parts in words.words])
        for tag, share, (first, end) in zip(matches.tags, matches.shares, matches.spans, strict=True):
            out[np.ix_(typed_word[first:end], tags == tag)] += share**4


@inlined
def _is_ignored(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _DOT) | (byte == _APOSTROPHE) | (byte == _AMPERSAND)


@inlined
def _spell(text: Bytes, key: int, start: int, end: int) -> int:
    """Extend a key by one word."""
    if end - start > 3 and text[end - 1] == _S:
        end -= 1
    for i in range(at(start), at(end)):
        if not _is_ignored(text[i]):
            key = extend_key(key, text[i])
    return key


@inlined
def _word_end(text: Bytes, start: int, last: int) -> int:
    while start < last and text[at(start)] != _SPACE:
        start += 1
    return start


@kernel
def _name_keys(names: Texts) -> Longs:
    """The key of each name, given as words."""
    keys = np.empty(len(names.starts) - 1, np.int64)
    for name in range(len(keys)):
        key, start, last = EMPTY_KEY, names.starts[name], names.starts[name + 1]
        while start < last:
            end = _word_end(names.values, start, last)
            key, start = _spell(names.values, key, start, end), end + 1
        keys[name] = key
    return keys


@kernel
def _find_names(words: Texts, numbers: Slots, rows: Rows) -> Matches:
    text, posts = words.values, len(words.starts) - 1
    starts = np.zeros(posts + 1, np.int64)
    tags, shares = np.empty(posts * _MOST_MATCHES, np.int32), np.empty(posts * _MOST_MATCHES, np.float32)
    keys, parts = np.empty(_MOST_SPELLINGS, np.int64), np.empty(_MOST_SPELLINGS, np.float32)
    spans, size = np.empty((len(tags), 2), np.int32), 0
    for post in range(posts):
        start, last, word = words.starts[post], words.starts[post + 1], 0
        while start < last:
            end = _word_end(text, start, last)
            for i in range(_spellings(text, start, end, last, keys, parts)):
                row = get(numbers, keys[i])
                if row != NONE:
                    for cell in top_cells(rows.heads, rows.cells, row, _TAGS_BY_SPELLING):
                        if size - starts[post] < _MOST_MATCHES:
                            tags[size], shares[size] = rows.cells[cell, TAG], parts[i]
                            spans[size, 0], spans[size, 1] = word, word + 1 + (i if parts[i] == 1 else 0)
                            size += 1
            start, word = end + 1, word + 1
        starts[post + 1] = size
    return Matches(starts, tags[:size], shares[:size], spans[:size])


@inlined
def _spellings(text: Bytes, start: int, end: int, last: int, keys: Longs, parts: Floats) -> int:
    """Fill in the keys of the phrases that start at this word, and of its prefixes and suffixes. Returns how many."""
    size, key, position = 0, EMPTY_KEY, start
    while position < last and size < MOST_WORDS:
        word_end = _word_end(text, position, last)
        key, position = _spell(text, key, position, word_end), word_end + 1
        keys[size], parts[size] = key, 1
        size += 1
    if end - start <= _LONGEST_WORD:
        key = EMPTY_KEY
        for i in range(start, end - 1):
            if not _is_ignored(text[i]):
                key = extend_key(key, text[i])
            if i + 1 - start >= SHORTEST_PART:
                keys[size], parts[size] = key, (i + 1 - start) / (end - start)
                size += 1
        for i in range(start + 2, end - SHORTEST_PART + 1):
            keys[size], parts[size] = _spell(text, EMPTY_KEY, i, end), (end - i) / (end - start)
            size += 1
    return size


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


@inlined
def holds(terms: Lists, text: int, term: int) -> bool:
    found = False
    for i in span(terms.starts, text):
        found |= terms.values[i] == term
    return found


@kernel
def _describe_words(
    names: Lists, ends: Lists, words: Lists, minor: Lists, table: Rows, places: Slots, idf: Floats, levels: Bytes,
    tags: Ints, out: Floats,
) -> None:  # fmt: skip
    heads, cells, _ = table
    for text in range(len(tags)):
        for place in range(WIDTH):
            tag, total, held, reliability = tags[text, place], 1e-6, 0.0, 0.0
            for j in span(names.starts, tag):
                word = names.values[j]
                weight = idf[levels[word]]
                total += weight
                if holds(words, text, word):
                    held += weight
                    together = count_of(heads, cells, places, word, tag)
                    reliability = max(reliability, (together + 0.5) / (heads[word, TOTAL] + 2))
            out[WORDS, text, place] = names.starts[tag + 1] - names.starts[tag]
            out[SHARE, text, place] = held / total
            out[WEIGHT, text, place] = held
            out[RELIABILITY, text, place] = reliability
            held_ends = 0
            for j in span(ends.starts, tag):
                held_ends += holds(minor, text, ends.values[j])
            out[ENDS, text, place] = held_ends and held_ends / (ends.starts[tag + 1] - ends.starts[tag])
