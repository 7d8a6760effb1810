"""WordNet's nouns and verbs: their commonest senses, what each is a kind of, and which derive from each other."""

import lzma
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

import orjson

TABLE = Path(__file__).with_name("data") / "wordnet.json.xz"

PartOfSpeech = Literal["n", "v"]


def senses(lemma: str, part: PartOfSpeech = "n") -> list[int]:
    """The senses of a lower-case lemma, commonest first. Empty if WordNet lacks it."""
    found: list[int] = _table()["senses"][part].get(lemma, [])
    return found


def is_a(lemma: str, kind: str, *, max_senses: int | None = None) -> bool:
    """Whether a noun names a kind or an instance of another, in any of the `max_senses` commonest senses of each.

    >>> is_a("tennis", "sport"), is_a("egypt", "country"), is_a("sport", "tennis"), is_a("sport", "sport")
    (True, True, False, False)
    """
    kinds = senses(kind)[:max_senses]
    return any(not _ancestors(sense).isdisjoint(kinds) for sense in senses(lemma)[:max_senses])


@lru_cache(2**14)
def similarity(first: str, second: str, part: PartOfSpeech = "n") -> float:
    """The fraction of their hypernyms that the two words' closest senses have in common, from 0 to 1.

    >>> similarity("establish", "found", "v"), similarity("dog", "cat") > similarity("dog", "tennis")
    (1.0, True)
    """
    ours, theirs = ([_ancestors(sense) | {sense} for sense in senses(word, part)] for word in (first, second))
    return max((len(a & b) / len(a | b) for a in ours for b in theirs), default=0.0)


@lru_cache(2**14)
def related_senses(lemma: str, part: PartOfSpeech) -> frozenset[int]:
    """A word's senses and those derived from them. Two words that have one in common can paraphrase each other.

    >>> related_senses("author", "n").isdisjoint(related_senses("write", "v"))
    False
    """
    own = senses(lemma, part)
    return frozenset(own).union(*(_table()["derived"][sense] for sense in own))


def _ancestors(sense: int) -> set[int]:
    found: set[int] = set()
    parents = _table()["parents"]
    level = {sense}
    while level := {parent for child in level for parent in parents[child]} - found:  # a few verbs form cycles
        found |= level
    return found


@cache
def _table() -> Any:
    return orjson.loads(lzma.decompress(TABLE.read_bytes()))
