"""Terms as 64-bit keys, so that no Python object is made for a term."""

from typing import NamedTuple

import numpy as np

from tagstream.model.tables.arrays import Bytes, Longs, Texts, inlined, kernel

SEED = 0x2545F4914F6CDD1D
_SPACE, _HYPHEN, _UNDERSCORE = b" -_"


class Keys(NamedTuple):
    """The distinct keys of each post, laid out like `Lists`."""

    starts: Longs
    values: Longs


class TermKeys(NamedTuple):
    words: Keys  # content words
    hints: Keys  # function words and the ends of words

    @classmethod
    def of(cls, terms: Texts) -> "TermKeys":
        return cls(*_term_keys(terms))


@inlined
def extended(key: int, byte: int) -> int:
    """The key of a string that is one byte longer. That of the empty string is SEED."""
    mixed = (np.uint64(key) ^ np.uint64(byte)) * np.uint64(0x9FB21C651E98DF25)
    return np.int64(mixed ^ mixed >> np.uint64(29))  # type: ignore[return-value]


@inlined
def _add_if_new(keys: Longs, first: int, size: int, key: int) -> int:
    for i in range(first, size):
        if keys[i] == key:
            return size
    keys[size] = key
    return size + 1


@inlined
def _is_hint(text: Bytes, start: int, end: int) -> bool:
    return bool(text[start] == _UNDERSCORE or text[start] == _HYPHEN or text[end - 1] == _HYPHEN)


@kernel
def _term_keys(terms: Texts) -> tuple[Keys, Keys]:
    text, posts = terms.values, len(terms.starts) - 1
    most = (len(text) + posts) // 2 + 1
    words, hints = np.empty(most, np.int64), np.empty(most, np.int64)
    starts = np.zeros((2, posts + 1), np.int64)
    n_words = n_hints = 0
    for post in range(posts):
        key, start, last = SEED, terms.starts[post], terms.starts[post + 1]
        for end in range(start, last + 1):
            if end < last and text[end] != _SPACE:
                key = extended(key, text[end])
                continue
            if end > start and _is_hint(text, start, end):
                n_hints = _add_if_new(hints, starts[1, post], n_hints, key)
            elif end > start:
                n_words = _add_if_new(words, starts[0, post], n_words, key)
            key, start = SEED, end + 1
        starts[0, post + 1], starts[1, post + 1] = n_words, n_hints
    return Keys(starts[0], words[:n_words]), Keys(starts[1], hints[:n_hints])
