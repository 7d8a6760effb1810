"""When two spellings are one tag."""

import zlib
from collections.abc import Iterable
from functools import lru_cache

from tagstream.invisible import without_invisible
from tagstream.text.languages import fold_spelling


@lru_cache(maxsize=1 << 16)
def tag_key(spelling: str, language: str = "") -> str:
    r"""The identity of a tag, whatever its letter case, spacing, Unicode form or invisible characters.

    >>> tag_key(" Street  FOOD\u200b")
    'street food'
    >>> tag_key("Maße"), tag_key("Maße", "de")
    ('masse', 'maße')
    """
    key = fold_spelling(tidy := tidy_tag(spelling), language)
    # Folding can leave a selector without its emoji.
    return key if key == tidy else fold_spelling(tidy_tag(key), language)


@lru_cache(maxsize=1 << 16)
def stored_tag_key(spelling: str, language: str = "") -> str:
    """What names a stored spelling in sums, fingerprints and ids, so it must never change.

    A ledger may hold spellings with invisible characters, and unlearning one subtracts from the row that it added to.
    """
    return fold_spelling(spelling, language)


@lru_cache(maxsize=1 << 16)
def tag_hash(spelling: str, language: str = "") -> int:
    """32 bits that depend on the tag alone, and are the same in every process."""
    return zlib.crc32(tag_key(spelling, language).encode(errors="replace"))


@lru_cache(maxsize=1 << 16)
def tidy_tag(spelling: str) -> str:
    """The spelling to store and show: with single spaces, and no needless invisible characters. It may be empty."""
    return " ".join(without_invisible(spelling).split())


def distinct_tags(spellings: Iterable[str], language: str = "") -> dict[str, str]:
    """Map each tag's key to the first of its spellings, tidied. Blank ones are dropped.

    >>> distinct_tags(["Food ", "food", ""])
    {'food': 'Food'}
    """
    tags: dict[str, str] = {}
    for spelling in spellings:
        if (key := tag_key(spelling, language)) and key not in tags:
            tags[key] = spelling if spelling == key else tidy_tag(spelling)
    return tags
