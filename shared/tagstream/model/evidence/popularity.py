"""Evidence from how much a tag is used, overall and recently, with a candidate's rank and the text's known terms."""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Query
from tagstream.model.evidence.pairs import WordPairs, pair_keys
from tagstream.model.tables.arrays import Floats, at, inner_kernel
from tagstream.model.tables.index import Index, find_rows
from tagstream.model.tables.posts import LearnedPosts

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


class PopularityTables(NamedTuple):
    by_tag: Floats  # [feature, tag], for the features up to SITE_TAGS
    pairs: Index


class Popularity(EvidenceSource):
    features = _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts = posts
        self._pairs: WordPairs = earlier[WordPairs]

    def tables(self) -> PopularityTables:
        recent, posts = self._posts.recent_uses(_WINDOWS), max(len(self._posts), 1)
        uses, sizes = self._posts.tags.uses[: len(self._posts.tags)], np.minimum(_WINDOWS, posts)
        table = np.empty((SITE_TAGS + 1, len(uses)), np.float32)
        table[USES], table[SHARE] = uses, uses / posts
        table[RECENT:SITE_TAGS] = (recent + self._posts.declared_uses) / sizes[:, None]
        written = min(self._posts.written, _WINDOWS[-1])
        table[SITE_TAGS] = recent[-1].sum() / written if written else 1
        return PopularityTables(table, self._pairs.pairs.index)

    @staticmethod
    @inner_kernel
    def describe(tables: PopularityTables, query: Query, found: int, candidates: CandidateTags, out: Floats) -> None:
        by_tag, tags, votes, starts = tables.by_tag, candidates.tags, candidates.votes, query.words.starts
        words, pairs = query.known_words, find_rows(tables.pairs, pair_keys(query.word_keys))[1]
        for text in range(len(tags)):
            for feature in range(len(by_tag)):
                for place in range(WIDTH):
                    out[feature, text, place] = by_tag[feature, at(tags[text, place])]
            for place in range(WIDTH):
                out[VOTES, text, place], out[RANK, text, place] = votes[text, place], place
                out[KNOWN_WORDS, text, place], out[KNOWN_PAIRS, text, place] = words[text], pairs[text]
                out[UNKNOWN_WORDS, text, place] = starts[text + 1] - starts[text] - words[text]
