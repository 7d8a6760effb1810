"""From text to terms.

A term is the stem of a content word (`bake`), a function word (`_how`), or one end of a long word (`sourd-`,
`-dough`), which ties a compound to its relatives. Stored ledgers hold terms, so their spelling is a stored format.
"""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import regex
import Stemmer

from tagstream.messages_pb2 import TextSettings
from tagstream.text.settings import check_text_settings
from tagstream.text.taggers import load_tagger
from tagstream.text.words import fold, split_words

_OPEN = frozenset({"NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM", "INTJ", "SYM", "PUNCT", "X"})
_CLOSED = frozenset({"ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"})

_KEPT = {"all": _OPEN | _CLOSED, "open": _OPEN, "nouns-verbs": frozenset({"NOUN", "PROPN", "VERB"})}

_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{N}+")  # of NSMutableArray, System.IO or utf8
_END_LENGTHS = eval(os.environ.get("ENDS", "(4, 7)"))


class Analysis(NamedTuple):
    words: str  # every word, case-folded, separated by spaces
    terms: str  # in the order of the text, repeats included, separated by spaces


class Analyzer:
    """Not safe across threads, as its stemmer is not.

    >>> Analyzer(TextSettings(language="en", tagger="lexicon", word_classes="all"))(["Why use C#?"])
    [Analysis(words='why use c#', terms='_why use c#')]
    """

    def __init__(self, settings: TextSettings) -> None:
        check_text_settings(settings)
        self._tagger = load_tagger(settings.tagger, settings.language)
        self._kept = _KEPT[settings.word_classes]
        self._stem = Stemmer.Stemmer(settings.language, 0).stemWord
        self._needs_context = settings.tagger != "lexicon"
        self._chunk_in_capitals = lru_cache(2**14)(partial(self._chunk, []))
        self._chunk_in_mixed_case = lru_cache(2**17)(partial(self._chunk, ["a"]))

    def __call__(self, texts: Sequence[str]) -> list[Analysis]:
        if self._needs_context:
            words = [split_words(text) for text in texts]
            return [_joined([tagged]) for tagged in map(self._tagged, words, self._tagger.classes(words))]
        # The lexicon sees one word at a time, so what stands between two spaces need be analysed only once.
        return [
            _joined(map(self._chunk_in_capitals if text.isupper() else self._chunk_in_mixed_case, text.split()))
            for text in texts
        ]

    def _chunk(self, context: list[str], chunk: str) -> tuple[str, str]:
        words = split_words(chunk)
        return self._tagged(words, self._tagger.classes([words + context])[0])

    def _tagged(self, words: Sequence[str], classes: Sequence[str]) -> tuple[str, str]:
        """Words and terms, each followed by a space."""
        terms = []
        for word, word_class in zip(words, classes, strict=False):
            if word_class in self._kept:
                terms += ["_" + fold(word)] if word_class in _CLOSED else self._content_terms(word)
        return " ".join([*map(fold, words), ""]), " ".join([*terms, ""])

    def _content_terms(self, word: str) -> list[str]:
        folded = fold(word)
        stem = self._stem(folded.removesuffix("'s")) if "." not in folded else folded
        terms = [stem]
        is_plain = word.isalpha() and (word.istitle() or word.islower() or word.isupper())
        if not is_plain and len(parts := _PART.findall(word)) > 1:
            terms += [self._stem(fold(part)) for part in parts if len(part) > 1]
        for length in _END_LENGTHS:
            if len(stem) >= length:
                terms += [stem[:length] + "-", "-" + stem[-length:]]
        return terms


def _joined(chunks: Iterable[tuple[str, str]]) -> Analysis:
    words = terms = ""
    for more_words, more_terms in chunks:
        words += more_words
        terms += more_terms
    return Analysis(words[:-1], terms[:-1])
