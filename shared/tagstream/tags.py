"""When two spellings are one tag."""

import unicodedata
import zlib
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=1 << 16)
def tag_key(spelling: str) -> str:
    """The identity of a tag, whatever its letter case, spacing or Unicode form.

    >>> tag_key(" Street  FOOD ")
    'street food'
    """
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", spelling).casefold()).split())


@lru_cache(maxsize=1 << 16)
def tag_hash(spelling: str) -> int:
    """32 bits that depend on the tag alone, and are the same in every process."""
    return zlib.crc32(tag_key(spelling).encode(errors="replace"))


def distinct_tags(spellings: Iterable[str]) -> dict[str, str]:
    """Map each tag's key to the first of its spellings, tidied. Blank ones are dropped.

    >>> distinct_tags(["Food ", "food", ""])
    {'food': 'Food'}
    """
    tags: dict[str, str] = {}
    for spelling in spellings:
        if (key := tag_key(spelling)) and key not in tags:
            tags[key] = spelling if spelling == key else " ".join(unicodedata.normalize("NFC", spelling).split())
    return tags
