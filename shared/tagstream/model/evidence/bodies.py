"""Evidence from the terms of bodies, which are counted apart from those of titles.

A title's words are looked up in these counts too, so a bare title gains from the bodies that a site has learned.
"""

from typing import Any, NamedTuple

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.evidence.names import TagNames, name_votes
from tagstream.model.evidence.terms import Terms, describe_rows, lift_over_share, row_features, row_votes
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import Doubles, Floats, Ints, Lists, grown, holds, inner_kernel, kernel, span
from tagstream.model.tables.counts import TOTAL, Counts, CountTable, count_of
from tagstream.model.tables.index import Centroids, Index, find_rows
from tagstream.model.tables.keys import term_keys
from tagstream.model.tables.posts import LearnedPosts

_ROW_FEATURES = row_features("body")
_FEATURES = {
    "body.terms": 8.0,  # content terms in this post's body
    "body.site_share": 0.2,  # of the learned posts that have a body
    "body.name_share": 0.2,  # of the words of the tag's name that the body holds
    "body.name_reliability": 1e-2,  # the highest P(tag | word) among them
    "body.name_position": 0.02,  # 1 / (1 + the place of the first of them among the body's terms)
}
TERMS, SITE_SHARE, NAME_SHARE, RELIABILITY, POSITION = range(len(_FEATURES))
_ROWS = len(_ROW_FEATURES)
_VOTE = 1.5  # for all of a post's terms together, so that a long body does not outvote its title


class BodyTables(NamedTuple):
    terms: Index
    idf: Floats
    lengths: Floats  # by tag, of its centroid
    names: Lists  # by tag, the rows of its name's words
    names_by_word: Counts
    name_vote: Floats
    uses: Ints  # by tag
    positions: Ints  # by row: scratch space, which must be zero again after use
    bodies: int
    posts: int


class BodyRows(NamedTuple):
    body: Lists  # each post's rows
    whole: Lists  # the same with its title's, but only those that some learned body has


class BodyTerms(EvidenceSource):
    """Its rows are numbered as those of the title's words are."""

    features = _ROW_FEATURES | _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts = posts
        self._terms: Terms = earlier[Terms]
        self._names: TagNames = earlier[TagNames]
        self._table, self._centroids, self._bodies = CountTable(), Centroids(), 0
        self._positions = np.zeros(1, np.int32)

    def __getstate__(self) -> dict[str, Any]:
        """Without the scratch space, which a reader may be using."""
        return vars(self) | {"_positions": np.zeros(1, np.int32)}

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        rows = self._terms.words.number(posts.body)
        self._bodies += sign * int(np.count_nonzero(np.diff(rows.starts)))
        self._centroids.reserve(len(self._terms.words), len(self._posts.tags))
        self._table.add(rows, tags, sign, self._centroids.update)

    def tables(self) -> BodyTables:
        words, names, posts = self._terms.words, self._names, len(self._posts)
        self._table.reserve(len(words))
        self._positions = grown(self._positions, len(words))
        of_bodies = Index(words.rows.slots, self._table.counts), self._terms.idf, self._centroids.lengths(posts)
        of_names = names.words.lists, names.by_word.counts, names.vote
        return BodyTables(*of_bodies, *of_names, self._posts.tags.uses, self._positions, self._bodies, posts)

    @staticmethod
    @inner_kernel
    def look_up(tables: BodyTables, query: Query) -> tuple[BodyRows, tuple[Votes, ...]]:
        """A word of a learned body or of a tag's name is enough to suggest tags."""
        body, whole = found = _rows(tables.terms, term_keys(query.texts.bodies)[0], query.words)
        votes = row_votes(tables.terms.counts, whole, 6, _VOTE)
        for text in range(len(query.recognized)):
            terms = whole.starts[text + 1] - whole.starts[text]
            for i in span(votes.starts, text):
                votes.weights[i] /= np.sqrt(np.float32(terms + 16))
            query.recognized[text] |= terms > 0
            for i in span(body.starts, text):
                query.recognized[text] |= tables.names_by_word.heads[body.values[i], TOTAL] > 0
        return found, (votes, name_votes(tables.names_by_word, tables.name_vote, body, 4))

    @staticmethod
    @inner_kernel
    def describe(tables: BodyTables, query: Query, found: BodyRows, candidates: CandidateTags, out: Floats) -> None:
        out[:] = 0
        if len(found.body.values) or len(found.whole.values):
            describe_rows(tables.terms.counts, found.whole, tables.idf, 48, False, tables.lengths, candidates, out)
            _describe_names(tables, found.body, candidates.tags, out[_ROWS:])
        out[_ROWS + SITE_SHARE] = tables.bodies / max(tables.posts, 1)

    @staticmethod
    @inner_kernel
    def explain(tables: BodyTables, words: Query, tags: Ints, out: Doubles) -> None:
        for word in range(len(out) if tables.bodies else 0):
            for place, tag in enumerate(tags):
                share = tables.uses[tag] / (tables.posts + 2)
                out[word, place] += lift_over_share(tables.terms.counts, words.words, word, tag, share) / 2


@kernel
def _rows(terms: Index, bodies: Lists, titles: Lists) -> BodyRows:
    body, heads = find_rows(terms, bodies)[0], terms.counts.heads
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
    return BodyRows(body, Lists(starts, rows[:size]))


@kernel
def _describe_names(tables: BodyTables, body: Lists, tags: Ints, out: Floats) -> None:
    """Adds to zeros."""
    names, counts = tables.names, tables.terms.counts
    position = tables.positions  # by row: one more than its place in the body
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
                    chance = (count_of(counts, word, tag) + 0.2) / (counts.heads[word, TOTAL] + 2)
                    out[NAME_SHARE, text, place] += 1 / (names.starts[tag + 1] - names.starts[tag])
                    out[RELIABILITY, text, place] = max(out[RELIABILITY, text, place], chance)
                    out[POSITION, text, place] = max(out[POSITION, text, place], 1 / position[word])
        for i in range(first, end):
            position[body.values[i]] = 0
