"""The shortlist: the WIDTH tags with the most votes from all sources of evidence."""

from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import Abstention
from tagstream.model.evidence.base import WIDTH, CandidateTags, Votes
from tagstream.model.tables.arrays import Bytes, Floats, Hashes, Ints, Lists, at, holds, inlined, kernel, span
from tagstream.model.tables.vocabulary import TagVocabulary


class Shortlist(NamedTuple):
    tags: Ints  # [text, candidate]; NONE pads a shorter list
    hashes: Hashes  # of those tags
    features: Bytes  # [text, candidate, feature]
    abstentions: list[Abstention]


class ShortlistTables(NamedTuple):
    """All but the last are by tag. They are valid until the vocabulary changes."""

    hashes: Hashes
    damping: Floats  # or common tags, which every word votes for, displace rare ones
    smoothed_uses: Floats
    sums: Floats  # scratch space, as is the next
    places: Ints
    scales: Floats  # by feature: 1 / its unit


def shortlist_tables(tags: TagVocabulary, scales: Floats) -> ShortlistTables:
    uses = tags.uses[: len(tags)].astype(np.float32) + 1
    return ShortlistTables(
        tags.hashes, uses**-0.1, uses, np.zeros(len(tags), np.float32), np.full(len(tags), WIDTH, np.int32), scales
    )


@kernel
def choose_candidates(tables: ShortlistTables, votes: tuple[Votes, ...], including: Lists) -> CandidateTags:
    """`including` has, for each text or for none, up to WIDTH tags that are candidates whatever their votes."""
    tags, totals = most_voted(votes, tables.damping, tables.hashes, tables.sums)
    for text in range(len(including.starts) - 1):
        for i in span(including.starts, text):
            if not (tags[text] == including.values[i]).any():
                taken = int(np.count_nonzero(tags[text]))
                place = min(taken, WIDTH - 1)  # the first free one, or that of the last other tag
                while holds(including, text, tags[text, place]):
                    place -= 1
                tags[text, place], totals[text, place] = including.values[i], 0
    return CandidateTags(tags, totals, tables.smoothed_uses, tables.places)


@kernel
def most_voted(votes: tuple[Votes, ...], damping: Floats, hashes: Hashes, sums: Floats) -> tuple[Ints, Floats]:
    """Each text's WIDTH tags with the highest sum of votes times `damping`, best first, and those scores.

    Ties go by hash, since a tag's number depends on the order of learning. `sums` is scratch space, and is left zero.
    """
    texts = len(votes[0][0]) - 1
    best, totals = np.zeros((texts, WIDTH), np.int32), np.zeros((texts, WIDTH), np.float32)
    most = min(len(sums), sum([len(of_source.tags) for of_source in votes])) + 1
    voted, scores = np.empty(most, np.int32), np.empty(most, np.float32)
    bits, keys = scores.view(np.int32), np.empty(most, np.int64)  # positive floats sort like their bits
    for text in range(texts):
        size = kept = 0
        for source in range(len(votes)):
            starts, tags, weights = votes[source]
            for i in span(starts, text):
                tag = at(tags[i])
                voted[at(size)] = tag
                size += sums[tag] == 0
                sums[tag] += weights[i]
        for i in range(size):
            tag = at(voted[i])
            scores[i], sums[tag] = sums[tag] * damping[tag], 0
        # Ranking by counting has no branch to mispredict, and so beats a heap or a sort several times over.
        threshold = _threshold(bits, size)
        for i in range(size):
            bits[at(kept)], voted[at(kept)] = bits[i], voted[i]
            kept += bits[i] >= threshold
        for i in range(kept):
            keys[i] = np.int64(bits[i]) << 32 | hashes[voted[i]]
        for i in range(kept):
            place = 0
            for j in range(kept):
                place += keys[j] > keys[i]
            while place < WIDTH and best[text, place]:  # two tags with one hash
                place += 1
            if place < WIDTH:
                best[text, place], totals[text, place] = voted[i], scores[i]
    return best, totals


@inlined
def _threshold(values: Ints, size: int) -> np.int32:
    """A threshold that keeps at least WIDTH of the first `size` values, and few more."""
    low, high, above = np.int32(0), np.int32(2**31 - 1), np.int32(size)
    while above > WIDTH + 8 and high - low > 1:
        middle, reached = np.int32(low + (high - low) // 2), np.int32(0)
        for i in range(size):
            reached = np.int32(reached + np.int32(values[i] >= middle))
        if reached >= WIDTH:
            low, above = middle, reached
        else:
            high = middle
    return low
