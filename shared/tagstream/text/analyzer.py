"""The analyzer, which turns texts into words and terms. `terms.py` says how a term is spelled."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tagstream.messages_pb2 import TextSettings
from tagstream.text.settings import check_text_settings
from tagstream.text.taggers import load_lexicon, load_tagger
from tagstream.text.terms import TermSpeller
from tagstream.text.words import split_words

_OPEN = frozenset({"NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM", "INTJ", "SYM", "PUNCT", "X"})
CLOSED_CLASSES = frozenset({"ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"})
_KEPT = {"all": _OPEN | CLOSED_CLASSES, "open": _OPEN, "nouns-verbs": frozenset({"NOUN", "PROPN", "VERB"})}

Chunk = tuple[str, str]  # the words and the terms of a piece of text, each followed by a space


class Analyses(NamedTuple):
    """The words and the terms of a batch: for each text, one string of items separated by spaces."""

    words: Sequence[str]  # every word, without its case and accents
    terms: Sequence[str]  # in the order of the text, repeats included


class Analyzer:
    """Gives the words and terms of each text. Thread-safe. Making one raises `InvalidSetting` for unusable settings.

    >>> Analyzer(TextSettings(language="en", tagger="lexicon", word_classes="all"))(["Is C# compiled?"])
    Analyses(words=['is c# compiled'], terms=['_is c# compil'])
    """

    def __init__(self, settings: TextSettings) -> None:
        check_text_settings(settings)
        self._tagger = load_tagger(settings.tagger, settings.language)
        self._kept, self._language = _KEPT[settings.word_classes], settings.language
        self._speller = TermSpeller(settings.language)
        self._lexicon = load_lexicon(settings.language)
        self._in_capitals = _ChunkCache(partial(self.chunk, True)).__getitem__
        self._in_mixed_case = _ChunkCache(partial(self.chunk, False)).__getitem__

    def __call__(self, texts: Sequence[str]) -> Analyses:
        if self._tagger is not self._lexicon:
            words = [self._tagger.split(text) for text in texts]
            return _joined([chunk] for chunk in map(self._tagged, words, self._tagger.classes(words)))
        # The lexicon sees one word at a time, so what stands between two spaces need be analysed only once.
        return _joined(
            map(self._in_capitals if text.isupper() else self._in_mixed_case, text.split()) for text in texts
        )

    def chunk(self, in_capitals: bool, text: str) -> Chunk:
        """Analyses a piece of a text by the lexicon, with no cache. `in_capitals` says whether the whole text is."""
        words = split_words(text, self._language)
        return self._tagged(words, [self._lexicon.word_class(word, in_capitals) for word in words])

    def _tagged(self, words: Sequence[str], classes: Sequence[str]) -> Chunk:
        plain_words = terms = ""
        for word, word_class in zip(words, classes, strict=True):
            if plain := self._speller.plain(word):
                plain_words += plain + " "
            if word_class in self._kept:
                spell = self._speller.function_term if word_class in CLOSED_CLASSES else self._speller.content_terms
                terms += spell(word) + " "
        return plain_words, terms


class _ChunkCache(dict[str, Chunk]):
    """Caches analysed chunks. Unlike `lru_cache`, it is bounded in bytes and does no bookkeeping on a hit."""

    def __init__(self, analyze: Callable[[str], Chunk]) -> None:
        self._analyze = analyze

    def __missing__(self, text: str) -> Chunk:
        bare = text.rstrip(",.:;?!)")
        chunk = self._analyze(text) if bare == text else self[bare]
        if len(self) >= 200_000:
            self.clear()
        if len(text) <= 40:
            self[text] = chunk
        return chunk


def _joined(texts: Iterable[Iterable[Chunk]]) -> Analyses:
    all_words, all_terms = [], []
    for chunks in texts:
        words = terms = ""
        for more_words, more_terms in chunks:
            words += more_words
            terms += more_terms
        all_words.append(words[:-1])
        all_terms.append(terms[:-1])
    return Analyses(all_words, all_terms)
