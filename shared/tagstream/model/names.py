"""Tags' own names as evidence: they speak for a tag from its first use on."""

from collections.abc import Sequence

import numpy as np

from tagstream.model.arrays import Floats, GrowingLists, Ints, Lists, Texts, Votes, grown, kernel, pick
from tagstream.model.counts import TAG, CountTable, count, leading
from tagstream.model.index import Index
from tagstream.model.keys import TermKeys
from tagstream.model.keytable import KeyTable
from tagstream.model.rows import TOTAL, Rows
from tagstream.model.shortlist import WIDTH
from tagstream.model.spelled import Spelled, name_keys, spelled_tags
from tagstream.text.analyzer import Analysis

_VOTING = 12  # the most used tags that get the vote of a word in their name

FEATURES = {
    "spelled": 0.5,  # 1 if the text spells the name out, less if that is only part of a word
    "position": 0.3,  # 1 if it is the first name spelled out, 1/2 if the second...
    "spelled_length": 4.0,
    "words": 1.0,  # how many the name has
    "share": 0.3,  # of the name's words that the text holds, by idf
    "weight": 2.0,  # the idf of those words
    "reliability": 1e-2,  # the highest P(tag | word) among them
    "habit": 2e-2,  # the lowest P(word | tag) among the name's words: do this tag's posts name it?
    "ends": 0.3,  # the share of the ends of the name's words that the text holds
}
SPELLED, POSITION, SPELLED_LENGTH, WORDS, SHARE, WEIGHT, RELIABILITY, HABIT, ENDS = range(len(FEATURES))


class Names:
    def __init__(self, words: Index, hints: Index) -> None:
        self._word_index, self._hint_index = words, hints
        self.words, self._hints = GrowingLists(1), GrowingLists(1)  # by tag
        self._spelling, self._lengths = np.zeros(1, np.int32), np.zeros(1, np.int32)  # by tag
        self._spellings = KeyTable()
        self.by_word, self._by_spelling = CountTable(), CountTable()  # each cell counts the uses of its tag

    def add_tags(self, names: Sequence[Analysis]) -> None:
        first, last = self.words.size, self.words.size + len(names)
        keys, spelled = TermKeys.of(Texts.of(name.terms for name in names)), Texts.of(name.words for name in names)
        self.words.extend(self._word_index.number(keys.words))
        self._hints.extend(self._hint_index.number(keys.hints))
        self._spelling, self._lengths = grown(self._spelling, last), grown(self._lengths, last)
        self._spelling[first:last] = self._spellings.number(name_keys(spelled))
        self._lengths[first:last] = np.diff(spelled.starts)

    def count(self, tags: Ints, sign: int) -> None:
        """Count one use of each of `tags` in or out."""
        singly = np.arange(len(tags) + 1)
        self.by_word.reserve(self._word_index.size)
        self.by_word.add(pick(self.words.lists, tags.astype(np.int64)), Lists(singly, tags), sign)
        self._by_spelling.add(Lists(singly, self._spelling[tags]), Lists(singly, tags), sign)

    def spelled_in(self, words: Texts) -> Spelled:
        return spelled_tags(words, self._spellings.slots, self._by_spelling.rows)

    def votes(self, words: Lists) -> Votes:
        return _votes(self.by_word.rows, self.words.lists.starts, words)

    def describe(
        self,
        spelled: Votes,
        words: Lists,
        hints: Lists,
        by_level: Floats,
        levels,
        candidates: Ints,
        uses: Ints,
        out: Floats,
        first: int,
    ) -> None:
        counts = self._word_index.counts
        _describe(
            self.words.lists,
            self._hints.lists,
            self._lengths,
            counts.rows,
            counts.places.slots,
            spelled,
            words,
            hints,
            by_level,
            levels,
            candidates,
            uses,
            out,
            first,
        )


@kernel
def _votes(rows: Rows, name_starts: Ints, words: Lists) -> Votes:
    """Each word votes for the tags that have it in their name, more for those with short names."""
    starts, size = np.zeros(len(words.starts), np.int64), 0
    tags, weights = np.empty(len(words.values) * _VOTING, np.int32), np.empty(len(words.values) * _VOTING, np.float32)
    for post in range(len(starts) - 1):
        for word in words.values[words.starts[post] : words.starts[post + 1]]:
            start, end, _ = leading(rows.heads, rows.cells, word, _VOTING)
            for cell in range(start, end):
                tag = rows.cells[cell, TAG]
                tags[size], weights[size] = tag, 1 / (name_starts[tag + 1] - name_starts[tag]) ** 2
                size += 1
        starts[post + 1] = size
    return Votes(starts, tags[:size], weights[:size])


@kernel
def _describe(
    name_words, name_hints, lengths, rows, places, spelled, words, hints, by_level, levels, candidates, uses, out, first
):
    for post in range(len(candidates)):
        for place in range(WIDTH):
            tag = candidates[post, place]
            best, position, whole = 0.0, 0.0, 0
            for i in range(spelled.starts[post], spelled.starts[post + 1]):
                whole += spelled.weights[i] == 1
                if spelled.tags[i] == tag and spelled.weights[i] > best:
                    best, position = spelled.weights[i], 1 / max(whole, 1)
            total, held, reliability, habit = 1e-6, 0.0, 0.0, 1.0
            for j in range(name_words.starts[tag], name_words.starts[tag + 1]):
                word = name_words.values[j]
                idf, together = by_level[levels[word]], count(rows.heads, rows.cells, places, word, tag)
                total += idf
                habit = min(habit, (together + 0.5) / (uses[tag] + 1))
                for i in range(words.starts[post], words.starts[post + 1]):
                    if words.values[i] == word:
                        held += idf
                        reliability = max(reliability, (together + 0.5) / (rows.heads[word, TOTAL] + 2))
            ends = 0
            for j in range(name_hints.starts[tag], name_hints.starts[tag + 1]):
                for i in range(hints.starts[post], hints.starts[post + 1]):
                    ends += hints.values[i] == name_hints.values[j]
            out[post, first + SPELLED, place] = best
            out[post, first + POSITION, place] = position
            out[post, first + SPELLED_LENGTH, place] = lengths[tag] * (best > 0)
            out[post, first + WORDS, place] = name_words.starts[tag + 1] - name_words.starts[tag]
            out[post, first + SHARE, place] = held / total
            out[post, first + WEIGHT, place] = held
            out[post, first + RELIABILITY, place] = reliability
            out[post, first + HABIT, place] = habit
            out[post, first + ENDS, place] = ends / max(name_hints.starts[tag + 1] - name_hints.starts[tag], 1)
