"""A text's words as they were typed, each with its own analysis, for giving reasons."""

from functools import lru_cache
from typing import NamedTuple

from tagstream.text.analyzer import Analyzer
from tagstream.text.function_words import is_function_word
from tagstream.text.words import typed_words

_LONGEST_CACHED = 40


class TypedWord(NamedTuple):
    typed: str
    folded: str
    is_function_word: bool
    fields: tuple[str, ...]  # as a post: its words and terms, with no body and no category


class TypedWords:
    """Thread-safe. What stands between two spaces is analysed only once."""

    def __init__(self, analyze: Analyzer, language: str) -> None:
        self._analyze, self._language = analyze, language
        self._cached = lru_cache(50_000)(self._words_of)

    def __call__(self, text: str) -> list[TypedWord]:
        words, in_capitals = list[TypedWord](), text.isupper()
        for chunk in text.split():
            words += (self._cached if len(chunk) <= _LONGEST_CACHED else self._words_of)(chunk, in_capitals)
        return words

    def _words_of(self, chunk: str, in_capitals: bool) -> list[TypedWord]:
        typed = typed_words(chunk, self._language)
        return [
            TypedWord(word, word.casefold(), is_function_word(word, self._language, in_capitals), (*analysis, "", ""))
            for word, *analysis in zip(typed, *self._analyze(typed), strict=True)
        ]
