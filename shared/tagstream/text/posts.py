"""Analysing whole posts: the title's and the body's terms, the category, and a sentence vector."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer
from tagstream.text.bodies import BodyAnalyzer
from tagstream.text.categories import category_key
from tagstream.text.encoder import load_encoder
from tagstream.text.markup import parse_body, start_of
from tagstream.text.typed_words import TypedWords

_SUMMARY_LENGTH = 600


class AnalyzedPosts(NamedTuple):
    """Each column has an item for each post. What a post lacks is empty."""

    words: Sequence[str]  # of the title, as in `Analyses`
    terms: Sequence[str]
    body_terms: Sequence[str]
    categories: Sequence[str]  # case-folded
    vectors: Sequence[bytes]

    @classmethod
    def of_titles(cls, words: Sequence[str], terms: Sequence[str]) -> Self:
        return cls(words, terms, [""] * len(words), [""] * len(words), [b""] * len(words))


class PostAnalyzer:
    """Thread-safe. Making one raises `InvalidSetting` for unusable settings, such as a missing model."""

    def __init__(self, settings: TextSettings) -> None:
        self.titles, self._bodies = Analyzer(settings), BodyAnalyzer(settings.language)
        self.typed_words = TypedWords(self.titles, settings.language)
        self._encoder = load_encoder(settings.encoder, settings.encoder_version) if settings.encoder else None

    def __call__(
        self, texts: Sequence[str], bodies: Sequence[str] = (), categories: Sequence[str] = ()
    ) -> AnalyzedPosts:
        """`bodies` and `categories` have an item for each text, or none at all."""
        titles, summaries, body_terms = list(texts), list(texts), [""] * len(texts)
        for post, body in enumerate(bodies):
            if body:
                parsed = parse_body(body)
                if self._encoder:
                    summaries[post] = _summary(texts[post], parsed.prose)
                if not texts[post].strip():
                    titles[post] = parsed.as_title()
                body_terms[post] = self._bodies(titles[post], parsed)
        vectors = [b""] * len(texts)
        if self._encoder and (posts := [post for post, summary in enumerate(summaries) if summary.strip()]):
            for post, vector in zip(posts, self._encoder([summaries[post] for post in posts]), strict=True):
                vectors[post] = vector.tobytes()
        folded = list(map(category_key, categories)) or [""] * len(texts)
        return AnalyzedPosts(*self.titles(titles), body_terms, folded, vectors)


def summary_of(text: str, body: str) -> str:
    """The title and the start of the body's prose: what an encoder reads, and where reasons are looked for."""
    return _summary(text, parse_body(body).prose) if body else text


def _summary(text: str, prose: str) -> str:
    return f"{text}\n{start_of(prose, _SUMMARY_LENGTH).removesuffix('…')}"


@cache
def shared_analyzer(settings: bytes) -> PostAnalyzer:
    """Returns this process's one analyzer for these serialised settings, so that all callers share its cache."""
    return PostAnalyzer(TextSettings.FromString(settings))
