"""From texts to candidates: every source votes, and then describes the tags that were elected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import ABSTENTION_NO_WORDS, ABSTENTION_NOTHING_LEARNED, ABSTENTION_UNKNOWN_WORDS, Abstention
from tagstream.model import evidence, neighbours, popularity
from tagstream.model.arrays import NONE, Bytes, Floats, Ints, Lists, Texts, Votes
from tagstream.model.features import FEATURES, FIRST, SCALES, to_bytes
from tagstream.model.keys import TermKeys
from tagstream.model.model import Model
from tagstream.model.rocchio import idf_by_level, idfs
from tagstream.model.rows import TOTAL
from tagstream.model.shortlist import WIDTH, elect, row_votes

AT_ONCE = 128  # texts whose arrays stay in the processor's cache from one source to the next
_SAY = np.array([1, 0.25, 0.5, 2, 0.5, 0.15], np.float32)  # of each source in `_elect`
_LEADERS = 4  # the best candidates, whose usual companions gain from them
_CONVINCING_PART = 0.6  # of an unknown word, if a tag's name is that much of it


class Shortlist(NamedTuple):
    tags: Ints  # [post, candidate]; NONE fills up a short list
    features: Bytes  # [post, candidate, feature]
    abstentions: list[Abstention]


class _Query(NamedTuple):
    words: Lists
    hints: Lists
    pairs: Lists
    idf: Floats  # of `words`
    nearest: Votes
    spelled: Votes


class Scoring:
    """Scores texts by a model as it stands."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._revision = -1

    def __call__(self, words: Sequence[str], terms: Sequence[str]) -> Shortlist:
        if self._revision != self.model.revision:
            self._take_stock()
        query = self._query(words, terms)
        tags, votes = self._elect(query)
        known = popularity.count_known(self.model.words.counts.rows.heads, query.words)
        abstentions = [Abstention.ABSTENTION_NONE] * len(words)
        for post in np.flatnonzero((known == 0) | (tags[:, 0] == NONE)):
            shares = query.spelled.weights[query.spelled.starts[post] : query.spelled.starts[post + 1]]
            if shares.max(initial=0) < _CONVINCING_PART:
                tags[post], abstentions[post] = NONE, self._reason_to_abstain(words[post])
        return Shortlist(tags, to_bytes(self._describe(query, known, tags, votes), SCALES, tags), abstentions)

    def _take_stock(self) -> None:
        """Work out what is the same for every text."""
        model, tags, posts = self.model, len(self.model.tags), len(self.model)
        model.companions.reserve(tags)
        self._uses = model.companions.rows.heads[:tags, TOTAL].copy()
        self._lengths = model.centroids.lengths(posts)
        self._by_level = idf_by_level(posts)
        self._profiles = popularity.profiles(
            model.tags_by_post.lists, model.is_live[: model.tags_by_post.size], self._uses, posts
        )
        # Ties go by a tag's hash, since its number is an accident of history.
        self._standing = 1 + model.tags.hashes[:tags] * 2.0**-52
        self._tally, self._place_of = np.zeros(tags, np.float32), np.full(tags, WIDTH, np.int32)
        self._revision = model.revision

    def _query(self, spelled: Sequence[str], terms: Sequence[str]) -> _Query:
        model, keys = self.model, TermKeys.of(Texts.of(terms))
        words = model.words.look_up(keys.words)
        idf = idfs(model.words.counts.rows, words, self._by_level)
        return _Query(
            words,
            model.hints.look_up(keys.hints),
            model.pairs.look_up(keys.pairs),
            idf,
            model.postings.nearest(words, idf, model.words.by_post.lists, model.centroids.levels, self._by_level),
            model.names.spelled_in(Texts.of(spelled)).votes,
        )

    def _elect(self, query: _Query) -> tuple[Ints, Floats]:
        model = self.model
        sources = (
            row_votes(model.words.counts.rows, query.words, 24),
            row_votes(model.hints.counts.rows, query.hints, 6),
            row_votes(model.pairs.counts.rows, query.pairs, 12),
            neighbours.neighbour_votes(query.nearest, model.tags_by_post.lists),
            query.spelled._replace(weights=query.spelled.weights**2),
            model.names.votes(query.words),
        )
        return elect(sources, _SAY, self._standing, self._tally)

    def _describe(self, query: _Query, known: Ints, tags: Ints, votes: Floats) -> Floats:
        model, by_level, uses = self.model, self._by_level, self._uses
        out = np.empty((len(tags), len(FEATURES), WIDTH), np.float32)
        leaders = Lists(np.arange(len(tags) + 1) * _LEADERS, tags[:, :_LEADERS].flatten())
        ulen = (uses + 1).astype(np.float32)
        for group, table, rows, weights in (
            ("words", model.words.counts, query.words, query.idf),
            ("hints", model.hints.counts, query.hints, idfs(model.hints.counts.rows, query.hints, by_level)),
            ("pairs", model.pairs.counts, query.pairs, idfs(model.pairs.counts.rows, query.pairs, by_level)),
            ("leaders", model.companions, leaders, votes[:, :_LEADERS].flatten()),
        ):
            lengths = self._lengths if group == "words" else ulen
            evidence.describe(
                table.rows,
                table.places.slots,
                rows,
                weights,
                group == "leaders",
                tags,
                uses,
                lengths,
                self._place_of,
                out,
                FIRST[group],
            )
        neighbours.describe(query.nearest, model.tags_by_post.lists, tags, self._place_of, out, FIRST["neighbours"])
        model.names.describe(
            query.spelled, query.words, query.hints, by_level, model.centroids.levels, tags, uses, out, FIRST["name"]
        )
        pairs = popularity.count_known(model.pairs.counts.rows.heads, query.pairs)
        popularity.describe(self._profiles, np.diff(query.words.starts), known, pairs, votes, tags, out, FIRST["tag"])
        return out

    def _reason_to_abstain(self, words: str) -> Abstention:
        if not words:
            return ABSTENTION_NO_WORDS
        return ABSTENTION_UNKNOWN_WORDS if self._uses.any() else ABSTENTION_NOTHING_LEARNED
