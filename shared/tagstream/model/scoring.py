"""From texts to candidates: every source votes, and then describes the tags that were elected."""

from typing import NamedTuple

import numpy as np

from tagstream import messages_pb2 as messages
from tagstream.model import evidence, popularity, spelled
from tagstream.model.evidence import Witnesses
from tagstream.model.features import FEATURES, FIRST, SCALES, to_bytes
from tagstream.model.model import Model
from tagstream.model.shortlist import WIDTH, elect, row_votes
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, Lists, Texts, Votes
from tagstream.model.tables.keys import TermKeys
from tagstream.model.tables.rocchio import idfs
from tagstream.model.tables.rows import TOTAL
from tagstream.text.analyzer import Analyses

AT_ONCE = 512  # texts: more would save little, and hold the model's lock for longer
_SAY = np.array([1, 0.25, 0.5, 0.4, 0.12], np.float32)  # of each source in `_elect`
_LEADERS = 4  # the best candidates, whose usual companions gain from them
_CONVINCING_PART = 0.6  # of an unknown word, if a tag's name is that much of it


class Shortlist(NamedTuple):
    tags: Ints  # [post, candidate]; NONE fills up a short list
    features: Bytes  # [post, candidate, feature]
    abstentions: list[messages.Abstention]


class _Query(NamedTuple):
    words: Lists
    hints: Lists
    pairs: Lists
    spelled: Votes
    known_words: Ints


class Scoring:
    """Scores texts by a model as it stands."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._revision = -1

    def __call__(self, texts: Analyses) -> Shortlist:
        if self._revision != self.model.revision:
            self._take_stock()
        query = self._query(texts)
        tags, votes = self._elect(query)
        abstentions = [messages.ABSTENTION_NONE] * len(tags)
        for post in np.flatnonzero((query.known_words == 0) | (tags[:, 0] == NONE)).tolist():
            shares = query.spelled.weights[query.spelled.starts[post] : query.spelled.starts[post + 1]]
            if shares.max(initial=0) < _CONVINCING_PART:
                tags[post], abstentions[post] = NONE, self._reason_to_abstain(texts.words[post])
        return Shortlist(tags, to_bytes(self._describe(query, tags, votes), SCALES, tags), abstentions)

    def _take_stock(self) -> None:
        """Work out what is the same for every text."""
        model, tags, posts = self.model, len(self.model.tags), len(self.model)
        self._uses = model.companions.rows.heads[:tags, TOTAL].astype(np.float32)
        self._idf, self._lengths = model.centroids.idf(posts), model.centroids.lengths(posts)
        self._rough_lengths = self._uses + 1  # for the tables that keep no centroids
        self._standing = self._rough_lengths**-0.1  # or common tags, which every word votes for, crowd out rare ones
        self._profiles = popularity.profiles(
            model.tags_by_post.lists, model.is_live[: model.tags_by_post.size], self._uses, posts
        )
        self._tally, self._place_of = np.zeros(tags, np.float32), np.full(tags, WIDTH, np.int32)
        self._revision = model.revision

    def _query(self, texts: Analyses) -> _Query:
        model, keys = self.model, TermKeys.of(Texts.of(texts.terms))
        words = model.words.look_up(keys.words)
        return _Query(
            words,
            model.hints.look_up(keys.hints),
            model.pairs.look_up(words),
            model.names.spelled_in(Texts.of(texts.words)).votes,
            popularity.count_known(model.words.counts.rows.heads, words),
        )

    def _elect(self, query: _Query) -> tuple[Ints, Floats]:
        model = self.model
        sources = (
            row_votes(model.words.counts.rows, query.words, 24),
            row_votes(model.hints.counts.rows, query.hints, 6),
            row_votes(model.pairs.counts.rows, query.pairs, 12),
            Votes(query.spelled.starts, query.spelled.tags, query.spelled.weights**2),
            model.names.votes(query.words),
        )
        return elect(sources, _SAY, self._standing, model.tags.hashes, self._tally)

    def _describe(self, query: _Query, tags: Ints, votes: Floats) -> Floats:
        model, out = self.model, np.empty((len(tags), len(FEATURES), WIDTH), np.float32)
        for group, table, rows, most, lengths in (
            ("words", model.words.counts.rows, query.words, 96, self._lengths),
            ("hints", model.hints.counts.rows, query.hints, 48, self._rough_lengths),
            ("pairs", model.pairs.counts.rows, query.pairs, 48, self._rough_lengths),
        ):
            asked = Witnesses(rows, idfs(table.heads, rows.values, self._idf.by_level), most, False, lengths)
            evidence.describe(table, asked, tags, self._uses, self._place_of, out, FIRST[group])
        leaders = Lists(np.arange(0, (len(tags) + 1) * _LEADERS, _LEADERS), tags[:, :_LEADERS].flatten())
        asked = Witnesses(leaders, votes[:, :_LEADERS].flatten(), 96, True, self._rough_lengths)
        evidence.describe(model.companions.rows, asked, tags, self._uses, self._place_of, out, FIRST["leaders"])

        spelled.describe(query.spelled, model.names.lengths, tags, out, FIRST["spelled"])
        model.names.describe(query.words, query.hints, self._idf, tags, out, FIRST["name"])
        pairs = popularity.count_known(model.pairs.counts.rows.heads, query.pairs)
        popularity.describe(
            self._profiles, query.words.starts, query.known_words, pairs, votes, tags, out, FIRST["tag"]
        )
        return out

    def _reason_to_abstain(self, words: str) -> messages.Abstention:
        if not words:
            return messages.ABSTENTION_NO_WORDS
        return messages.ABSTENTION_UNKNOWN_WORDS if self._uses.any() else messages.ABSTENTION_NOTHING_LEARNED
