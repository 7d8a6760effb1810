"""64-bit keys for terms, and a hash table from keys to numbers. Kernels use both without making Python objects."""

import numpy as np

from tagstream.model.tables.arrays import NONE, Ints, Lists, Longs, Texts, inlined, kernel, span
from tagstream.text.term_keys import EMPTY_KEY, KEY_FACTOR

_SPACE, _HYPHEN, _UNDERSCORE = b" -_"
_SLOT = np.dtype([("key", np.int64), ("value", np.int32)])  # key 0 marks a free slot
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
Slots = np.ndarray
Keys = Lists  # with 64-bit values


class KeyTable:
    """Open addressing, at most three quarters full. A key is never 0. A missing key reads NONE.

    A key whose value is NONE is dropped when the table is full.
    """

    def __init__(self) -> None:
        self.slots: Slots = np.zeros(16, _SLOT)
        self.size = 0

    def reserve(self, more: int) -> None:
        if (self.size + more) * 4 > len(self.slots) * 3:
            self.size = int(np.count_nonzero(self.slots["value"]))
            larger = np.zeros((self.size + more) * 2 + 1, _SLOT)
            _copy(self.slots, larger)
            self.slots = larger

    def number(self, keys: Longs) -> Ints:
        """Each key's number, from 1 on. A new key gets the next one."""
        self.reserve(len(keys))
        numbers, self.size = _number(self.slots, self.size, keys)
        return numbers


@inlined
def extend_key(key: int, byte: int) -> int:
    """The key of the string with `byte` appended."""
    mixed = (np.uint64(key) ^ np.uint64(byte)) * np.uint64(KEY_FACTOR)
    return np.int64(mixed ^ mixed >> np.uint64(29))  # type: ignore[return-value]


@inlined
def pair_key(first: int, second: int) -> int:
    """One key for two numbers."""
    return int((np.int64(first) + 1) << 32 | np.int64(second))


@inlined
def joint_key(first: int, second: int) -> int:
    """One key for two keys, in either order."""
    return extend_key(min(first, second), 0) ^ max(first, second)


@inlined
def _slot(slots: Slots, key: int) -> int:
    """The slot that holds the key, or else the free slot for it."""
    slot = np.int64((np.uint64(key) * _GOLDEN >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))
    while slots[slot]["key"] != key and slots[slot]["key"] != 0:
        slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
    return int(slot)


@inlined
def get(slots: Slots, key: int) -> int:
    return int(slots[_slot(slots, key)]["value"])


@inlined
def put(slots: Slots, key: int, value: int) -> bool:
    """Set a key's value, and return whether the key is new."""
    slot = slots[_slot(slots, key)]
    new = slot["key"] == 0
    slot["key"], slot["value"] = key, value
    return bool(new)


@kernel
def _number(slots: Slots, size: int, keys: Longs) -> tuple[Ints, int]:
    numbers = np.empty(len(keys), np.int32)
    for i, key in enumerate(keys):
        numbers[i] = get(slots, key)
        if numbers[i] == NONE:
            size += 1
            numbers[i] = size
            put(slots, key, size)
    return numbers, size


@kernel
def _copy(source: Slots, target: Slots) -> None:
    for i in range(len(source)):
        if source[i]["value"] != NONE:
            put(target, source[i]["key"], source[i]["value"])


@inlined
def add_if_new(keys: Longs, first: int, size: int, key: int) -> int:
    for i in range(first, size):
        if keys[i] == key:
            return size
    keys[size] = key
    return size + 1


@kernel
def term_keys(terms: Texts) -> tuple[Keys, Keys]:
    """The distinct keys of each text's content words, and of its minor terms: function words and ends of words."""
    text, posts = terms.values, len(terms.starts) - 1
    most = (len(text) + posts) // 2 + 1
    words, minor = np.empty(most, np.int64), np.empty(most, np.int64)
    starts = np.zeros((2, posts + 1), np.int64)
    n_words = n_minor = 0
    for post in range(posts):
        key, start, last = EMPTY_KEY, terms.starts[post], terms.starts[post + 1]
        for end in range(start, last + 1):
            if end < last and text[end] != _SPACE:
                key = extend_key(key, text[end])
                continue
            if end > start and (text[start] == _UNDERSCORE or text[start] == _HYPHEN or text[end - 1] == _HYPHEN):
                n_minor = add_if_new(minor, starts[1, post], n_minor, key)
            elif end > start:
                n_words = add_if_new(words, starts[0, post], n_words, key)
            key, start = EMPTY_KEY, end + 1
        starts[0, post + 1], starts[1, post + 1] = n_words, n_minor
    return Keys(starts[0], words[:n_words]), Keys(starts[1], minor[:n_minor])


@kernel
def whole_keys(texts: Texts) -> Keys:
    """One key for each text, or none for an empty one."""
    starts, keys = np.zeros(len(texts.starts), np.int64), np.full(len(texts.starts), EMPTY_KEY, np.int64)
    for text in range(len(starts) - 1):
        for i in span(texts.starts, text):
            keys[starts[text]] = extend_key(keys[starts[text]], texts.values[i])
        starts[text + 1] = starts[text] + (texts.starts[text + 1] > texts.starts[text])
    return Keys(starts, keys[: starts[-1]])
