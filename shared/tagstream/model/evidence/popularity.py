"""Evidence from how much a tag is used, overall and recently, with a candidate's rank and the text's known terms."""

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource
from tagstream.model.evidence.pairs import WordPairs
from tagstream.model.evidence.terms import TermQuery, Terms
from tagstream.model.tables.arrays import Floats, Ints, Longs, at, kernel
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.posts import AnalyzedPosts

_WINDOWS = np.array([200, 2000, 10000])  # posts
_FEATURES = {
    "tag.uses": 1.0,
    "tag.share": 1e-4,  # of all posts
    "tag.share_of_200": 2e-3,  # of the newest posts
    "tag.share_of_2000": 2e-4,
    "tag.share_of_10000": 1e-4,
    "tag.site_tags": 0.5,  # the mean number of tags on a post
    "tag.votes": 1e-2,  # that put the tag on the shortlist
    "tag.rank": 1.0,  # on the shortlist
    "tag.known_words": 2.0,  # in the text
    "tag.unknown_words": 1.0,
    "tag.known_pairs": 1.0,
}
USES, SHARE, RECENT, _, _, SITE_TAGS, VOTES, RANK, KNOWN_WORDS, UNKNOWN_WORDS, KNOWN_PAIRS = range(len(_FEATURES))


class Popularity(EvidenceSource[tuple[TermQuery, Ints]]):
    features = _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts = posts

    def refresh(self) -> None:
        recent, posts = self._posts.recent_uses(_WINDOWS), max(len(self._posts), 1)
        uses, sizes = self._posts.tags.uses[: len(self._posts.tags)], np.minimum(_WINDOWS, posts)
        self._by_tag = table = np.empty((SITE_TAGS + 1, len(uses)), np.float32)
        table[USES], table[SHARE] = uses, uses / posts
        table[RECENT:SITE_TAGS] = (recent + self._posts.declared_uses) / sizes[:, None]
        written = min(self._posts.written, _WINDOWS[-1])
        table[SITE_TAGS] = recent[-1].sum() / written if written else 1

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> tuple[TermQuery, Ints]:
        return earlier[Terms], earlier[WordPairs][1]

    def describe(self, query: tuple[TermQuery, Ints], candidates: CandidateTags, out: Floats) -> None:
        (words, _, known_words), known_pairs = query
        _describe(self._by_tag, words.starts, known_words, known_pairs, candidates.tags, candidates.votes, out)


@kernel
def _describe(by_tag: Floats, starts: Longs, words: Ints, pairs: Ints, tags: Ints, votes: Floats, out: Floats) -> None:
    for text in range(len(tags)):
        for feature in range(len(by_tag)):
            for place in range(WIDTH):
                out[feature, text, place] = by_tag[feature, at(tags[text, place])]
        for place in range(WIDTH):
            out[VOTES, text, place], out[RANK, text, place] = votes[text, place], place
            out[KNOWN_WORDS, text, place], out[KNOWN_PAIRS, text, place] = words[text], pairs[text]
            out[UNKNOWN_WORDS, text, place] = starts[text + 1] - starts[text] - words[text]
