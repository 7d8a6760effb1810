"""A term's 64-bit key, as the model's kernels compute it. Stores hold such keys, so it must never change."""

from functools import lru_cache

EMPTY_KEY = 0x2545F4914F6CDD1D  # that of the empty string
KEY_FACTOR = 0x9FB21C651E98DF25


@lru_cache(1 << 16)
def term_key(term: str) -> int:
    key = EMPTY_KEY
    for byte in term.encode():
        key = (key ^ byte) * KEY_FACTOR % 2**64
        key ^= key >> 29
    return key - 2**64 * (key >> 63)
