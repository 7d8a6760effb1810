"""Evidence that a title is in another language than the site's, where a word that spells a tag may mean anything."""

from collections import Counter
from functools import cache

from tagstream.messages_pb2 import Entry, TextSettings
from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource
from tagstream.model.tables.arrays import Floats, Lists, Longs
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import CLOSED_CLASSES, Analyses, Analyzer
from tagstream.text.languages import LANGUAGES
from tagstream.text.posts import AnalyzedPosts
from tagstream.text.taggers import load_lexicon


class ForeignWords(EvidenceSource[list[float]]):
    """Counts other languages' function words. Each counts less the more the site uses it, as a bilingual one does."""

    features = {"foreign.function_words": 0.5}  # noqa: RUF012

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._foreign, self._uses = foreign_terms(posts.language), Counter[str]()
        self._by_post: dict[int, frozenset[str]] = {}  # for the live posts that have any

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        for post, entry in zip(posts.tolist(), entries, strict=True):
            if found := self._foreign.intersection(entry.terms.split()):
                self._by_post[post] = found

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        for post in self._by_post.keys() & posts.tolist():
            self._uses.update(dict.fromkeys(self._by_post[post], sign))

    def remove(self, posts: Longs) -> None:
        for post in posts.tolist():
            self._by_post.pop(post, None)

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> list[float]:
        found = (self._foreign.intersection(terms.split()) for terms in texts.terms)
        return [sum(1 / (1 + self._uses[term]) for term in sorted(terms)) if terms else 0.0 for terms in found]

    def describe(self, query: list[float], candidates: CandidateTags, out: Floats) -> None:
        out[0].T[:] = query


@cache
def foreign_terms(language: str) -> frozenset[str]:
    """The terms that the function words of all languages get in this one, except those of its own common words.

    >>> sorted(foreign_terms("en") & {"una", "nicht", "the", "pan", "bread"})
    ['nicht', 'una']
    """
    words = {word for lexicon in map(load_lexicon, LANGUAGES) for word, kind in lexicon if kind in CLOSED_CLASSES}
    words.difference_update(word for word, _ in load_lexicon(language))
    analyze = Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="open"))
    return frozenset(terms.split()[0] for terms in analyze([word for word in words if len(word) > 1]).terms if terms)
