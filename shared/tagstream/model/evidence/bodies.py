"""Evidence from the terms of bodies, which are counted apart from those of titles.

A title's words are looked up in these counts too, so a bare title gains from the bodies that a site has learned.
"""

from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Votes
from tagstream.model.evidence.names import TagNames, holds
from tagstream.model.evidence.terms import Terms, describe_rows, lift_over_share, row_features, row_votes
from tagstream.model.tables.arrays import Doubles, Floats, GrowingLists, Ints, Lists, Longs, Texts, kernel, span
from tagstream.model.tables.counts import TOTAL, CountTable, Rows, count_of
from tagstream.model.tables.index import Centroids, find_rows
from tagstream.model.tables.keys import Slots, term_keys
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts

_ROW_FEATURES = row_features("body")
_FEATURES = {
    "body.terms": 8.0,  # content terms in this post's body
    "body.site_share": 0.2,  # of the learned posts that have a body
    "body.name_share": 0.2,  # of the words of the tag's name that the body holds
    "body.name_reliability": 1e-2,  # the highest P(tag | word) among them
    "body.name_position": 0.02,  # 1 / (1 + the place of the first of them among the body's terms)
}
TERMS, SITE_SHARE, NAME_SHARE, RELIABILITY, POSITION = range(len(_FEATURES))
_VOTE = 1.5  # for all of a post's terms together, so that a long body does not outvote its title


class BodyQuery(NamedTuple):
    body: Lists  # each post's rows
    whole: Lists  # the same with its title's, but only those that some learned body has


class BodyTerms(EvidenceSource[BodyQuery]):
    """Its rows are numbered as those of the title's words are."""

    features = _ROW_FEATURES | _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts = posts
        self._terms: Terms = earlier[Terms]
        self._names: TagNames = earlier[TagNames]
        self.counts, self._centroids, self._by_post = CountTable(), Centroids(), GrowingLists()
        self._bodies = 0

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        self._by_post.extend(self._terms.words.number(term_keys(Texts.of(entry.body_terms for entry in entries))[0]))

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        rows = self._by_post.pick(posts)
        self._bodies += sign * int(np.count_nonzero(np.diff(rows.starts)))
        self.counts.reserve(len(self._terms.words))
        self._centroids.reserve(len(self._terms.words), len(self._posts.tags))
        self.counts.add(rows, tags, sign, self._centroids.update)

    def refresh(self) -> None:
        self._lengths = self._centroids.lengths(len(self._posts))

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> BodyQuery:
        slots, heads = self._terms.words.rows.slots, self.counts.rows.heads
        return _look_up(Texts.of(texts.body_terms), earlier[Terms].words, slots, heads)

    def propose(self, query: BodyQuery) -> list[Votes]:
        if not (len(query.body.values) or len(query.whole.values)):
            return [Votes(query.body.starts, query.body.values, np.zeros(0, np.float32))] * 2
        starts, tags, weights = row_votes(self.counts.rows, query.whole, 6, _VOTE)
        weights /= np.repeat(np.sqrt(np.diff(query.whole.starts) + 16, dtype=np.float32), np.diff(starts))
        by_name = row_votes(self._names.by_word.rows, query.body, 4, 1.0)
        return [Votes(starts, tags, weights), by_name._replace(weights=self._names.vote.take(by_name.tags))]

    def unrecognized(self, query: BodyQuery, texts: list[int]) -> list[int]:
        """A word of a learned body or of a tag's name is enough."""
        starts, (body_starts, rows) = query.whole.starts.tolist(), query.body
        names = self._names.by_word.rows.heads[:, TOTAL]
        return [
            text
            for text in texts
            if starts[text] == starts[text + 1] and not names[rows[body_starts[text] : body_starts[text + 1]]].any()
        ]

    def describe(self, query: BodyQuery, candidates: CandidateTags, out: Floats) -> None:
        rows, rest = self.counts.rows, out[len(_ROW_FEATURES) :]
        if not (len(query.body.values) or len(query.whole.values)):
            out[:] = 0
        else:
            describe_rows(rows, query.whole, self._terms.idf, 48, False, self._lengths, candidates, out)
            _describe_names(self._names.words.lists, query.body, rows, self.counts.places.slots, candidates.tags, rest)
        rest[SITE_SHARE] = self._bodies / max(len(self._posts), 1)

    def explain(self, words: AnalyzedPosts, tags: Ints, out: Doubles) -> None:
        if self._bodies:
            out += lift_over_share(self.counts, self._terms.look_up(words, {}).words, tags, self._posts) / 2


@kernel
def _look_up(bodies: Texts, titles: Lists, slots: Slots, heads: Ints) -> BodyQuery:
    body, _ = find_rows(slots, heads, term_keys(bodies)[0])
    starts, size = np.zeros(len(body.starts), np.int64), 0
    rows = np.empty(len(body.values) + len(titles.values), np.int32)
    for text in range(len(starts) - 1):
        for i in span(titles.starts, text):
            rows[size] = titles.values[i]
            size += heads[rows[size], TOTAL] > 0 and not holds(body, text, rows[size])
        for i in span(body.starts, text):
            rows[size] = body.values[i]
            size += heads[rows[size], TOTAL] > 0
        starts[text + 1] = size
    return BodyQuery(body, Lists(starts, rows[:size]))


@kernel
def _describe_names(names: Lists, body: Lists, table: Rows, places: Slots, tags: Ints, out: Floats) -> None:
    heads, cells, _ = table
    position = np.zeros(len(heads), np.uint16)  # by row: one more than its place in the body
    out[:] = 0
    for text in range(len(tags)):
        first, end = body.starts[text], body.starts[text + 1]
        for i in range(first, end):
            position[body.values[i]] = i - first + 1
        for place in range(WIDTH):
            tag = tags[text, place]
            out[TERMS, text, place] = end - first
            for j in span(names.starts, tag):
                word = names.values[j]
                if position[word]:
                    chance = (count_of(heads, cells, places, word, tag) + 0.2) / (heads[word, TOTAL] + 2)
                    out[NAME_SHARE, text, place] += 1 / (names.starts[tag + 1] - names.starts[tag])
                    out[RELIABILITY, text, place] = max(out[RELIABILITY, text, place], chance)
                    out[POSITION, text, place] = max(out[POSITION, text, place], 1 / position[word])
        for i in range(first, end):
            position[body.values[i]] = 0
