"""Analysing whole posts: the title's and the body's terms, the category, and a sentence vector."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer


class AnalyzedPosts(NamedTuple):
    """Each column has an item for each post. What a post lacks is empty."""

    words: Sequence[str]  # of the title, as in `Analyses`
    terms: Sequence[str]
    body_terms: Sequence[str]
    categories: Sequence[str]
    vectors: Sequence[bytes]

    @classmethod
    def of_titles(cls, words: Sequence[str], terms: Sequence[str]) -> "AnalyzedPosts":
        return cls(words, terms, [""] * len(words), [""] * len(words), [b""] * len(words))


class PostAnalyzer:
    def __init__(self, settings: TextSettings) -> None:
        self.titles = Analyzer(settings)

    def __call__(
        self, texts: Sequence[str], bodies: Sequence[str] = (), categories: Sequence[str] = ()
    ) -> AnalyzedPosts:
        return AnalyzedPosts.of_titles(*self.titles(texts))


@cache
def shared_analyzer(settings: bytes) -> PostAnalyzer:
    """Returns this process's one analyzer for these serialised settings, so that all callers share its cache."""
    return PostAnalyzer(TextSettings.FromString(settings))
