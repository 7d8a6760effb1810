"""Finding tags whose names a text spells out: "beautiful soup" for `beautifulsoup`, "Hochschuldidaktik" for `Didaktik`.

Spaces, punctuation (but for the signs of C# and C++) and a final s make no difference.
"""

from typing import NamedTuple

import numpy as np

from tagstream.model.shortlist import WIDTH
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, Longs, Texts, Votes, at, inlined, kernel, span
from tagstream.model.tables.counts import TAG, leading
from tagstream.model.tables.keys import SEED, extended
from tagstream.model.tables.keytable import Slots, get
from tagstream.model.tables.rows import Rows

MOST_WORDS = 4  # that one name may span
SHORTEST_PART = 4  # bytes of a name that counts inside a longer word
_LONGEST_WORD = 48
_MOST_SPELLINGS = MOST_WORDS + 2 * _LONGEST_WORD  # a word
_MOST_NAMESAKES = 8
_MOST_MATCHES = 64  # a post
_SPACE, _DOT, _APOSTROPHE, _AMPERSAND, _S = b" .'&s"


# Each feature with the smallest value that matters.
FEATURES = {
    "share": 0.5,  # 1 if the text spells the name out, less if that is only part of a word
    "position": 0.3,  # 1 if it is the first name spelled out, 1/2 if the second...
    "length": 4.0,  # of the name
}
SHARE, POSITION, LENGTH = range(len(FEATURES))


class Spelled(NamedTuple):
    votes: Votes
    spans: Ints  # for each vote, its first word and the one after its last


@inlined
def _is_silent(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _DOT) | (byte == _APOSTROPHE) | (byte == _AMPERSAND)


@inlined
def _spell(text: Bytes, key: int, start: int, end: int) -> int:
    """Extend a key by one word."""
    if end - start > 3 and text[end - 1] == _S:
        end -= 1
    for i in range(at(start), at(end)):
        if not _is_silent(text[i]):
            key = extended(key, text[i])
    return key


@inlined
def _word_end(text: Bytes, start: int, last: int) -> int:
    while start < last and text[at(start)] != _SPACE:
        start += 1
    return start


@kernel
def name_keys(names: Texts) -> Longs:
    """The key of each name, given as words."""
    keys = np.empty(len(names.starts) - 1, np.int64)
    for name in range(len(keys)):
        key, start, last = SEED, names.starts[name], names.starts[name + 1]
        while start < last:
            end = _word_end(names.values, start, last)
            key, start = _spell(names.values, key, start, end), end + 1
        keys[name] = key
    return keys


@kernel
def spelled_tags(words: Texts, numbers: Slots, rows: Rows) -> Spelled:
    """A name that is whole words gets a vote of 1, and one that starts or ends a word the share of it that it is."""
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
                    for cell in leading(rows.heads, rows.cells, row, _MOST_NAMESAKES):
                        if size - starts[post] < _MOST_MATCHES:
                            tags[size], shares[size] = rows.cells[cell, TAG], parts[i]
                            spans[size, 0], spans[size, 1] = word, word + 1 + (i if parts[i] == 1 else 0)
                            size += 1
            start, word = end + 1, word + 1
        starts[post + 1] = size
    return Spelled(Votes(starts, tags[:size], shares[:size]), spans[:size])


@inlined
def _spellings(text: Bytes, start: int, end: int, last: int, keys: Longs, parts: Floats) -> int:
    """The keys of the runs of words that start with this word, and of its beginnings and ends. Returns how many."""
    size, key, position = 0, SEED, start
    while position < last and size < MOST_WORDS:
        word_end = _word_end(text, position, last)
        key, position = _spell(text, key, position, word_end), word_end + 1
        keys[size], parts[size] = key, 1
        size += 1
    if end - start <= _LONGEST_WORD:
        key = SEED
        for i in range(start, end - 1):
            if not _is_silent(text[i]):
                key = extended(key, text[i])
            if i + 1 - start >= SHORTEST_PART:
                keys[size], parts[size] = key, (i + 1 - start) / (end - start)
                size += 1
        for i in range(start + 2, end - SHORTEST_PART + 1):
            keys[size], parts[size] = _spell(text, SEED, i, end), (end - i) / (end - start)
            size += 1
    return size


@kernel
def describe(votes: Votes, lengths: Ints, tags: Ints, out: Floats, first: int) -> None:
    for post in range(len(tags)):
        for place in range(WIDTH):
            out[post, first + SHARE, place] = out[post, first + POSITION, place] = out[post, first + LENGTH, place] = 0
        whole = 0
        for i in span(votes.starts, post):
            tag, share = votes.tags[i], votes.weights[i]
            whole += share == 1
            for place in range(WIDTH):
                if tags[post, place] == tag and share > out[post, first + SHARE, place]:
                    out[post, first + SHARE, place] = share
                    out[post, first + POSITION, place] = 1 / max(whole, 1)
                    out[post, first + LENGTH, place] = lengths[tag]
