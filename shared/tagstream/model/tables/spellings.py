"""Finding the names that a text spells out. Spelling ignores spaces, a final s, and signs but those of C# and C++."""

from typing import NamedTuple

import numpy as np

from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, Longs, Texts, at, inlined, kernel
from tagstream.model.tables.counts import TAG, top_cells
from tagstream.model.tables.index import Index
from tagstream.model.tables.keys import extend_key, get
from tagstream.text.term_keys import EMPTY_KEY

MOST_WORDS = 4  # that one name may span
SHORTEST_PART = 4  # bytes of a name that counts inside a longer word
_LONGEST_WORD = 48
_MOST_SPELLINGS = MOST_WORDS + 2 * _LONGEST_WORD  # for each word
_TAGS_BY_SPELLING = 8  # how many of the most used tags match
_MOST_MATCHES = 64  # for each text
_SPACE, _DOT, _APOSTROPHE, _AMPERSAND, _S = b" .'&s"


class Matches(NamedTuple):
    """The names spelled out in each text, laid out like `Lists`."""

    starts: Longs
    tags: Ints
    shares: Floats  # 1 for a match of whole words, or else the name's share of the word
    spans: Ints  # the first word of the match, and the word after its last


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
def name_keys(names: Texts) -> Longs:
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
def find_names(spellings: Index, words: Texts) -> Matches:
    numbers, rows = spellings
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
