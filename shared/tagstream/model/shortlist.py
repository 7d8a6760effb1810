"""The shortlist: the WIDTH tags with the most votes from all sources of evidence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tagstream.messages_pb2 import Abstention
from tagstream.model.evidence.base import WIDTH, CandidateTags, Votes
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Hashes, Ints, at, inlined, kernel, span
from tagstream.model.tables.posts import TagVocabulary


class Shortlist(NamedTuple):
    tags: Ints  # [text, candidate]; NONE pads a shorter list
    features: Bytes  # [text, candidate, feature]
    abstentions: list[Abstention]


class CandidateChooser:
    """Adds up votes and keeps each text's best tags. It is valid until the vocabulary changes."""

    def __init__(self, tags: TagVocabulary) -> None:
        self._hashes, self._smoothed_uses = tags.hashes, tags.uses[: len(tags)].astype(np.float32) + 1
        self._damping = self._smoothed_uses**-0.1  # or common tags, which every word votes for, displace rare ones
        self._sums, self._places = np.zeros(len(tags), np.float32), np.full(len(tags), WIDTH, np.int32)

    def __call__(self, votes: list[Votes]) -> CandidateTags:
        plain = tuple(map(tuple, votes))  # numba checks the type of a named tuple more slowly
        tags, totals = _choose_candidates(plain, self._damping, self._hashes, self._sums)
        return CandidateTags(tags, totals, self._smoothed_uses, self._places)


def include(candidates: CandidateTags, text: int, tags: Sequence[int]) -> None:
    """Those of `tags` that the text's shortlist lacks replace its last other candidates, or its padding."""
    listed = candidates.tags[text].tolist()
    if lacking := [tag for tag in tags if tag not in listed]:
        kept = [place for place, tag in enumerate(listed) if tag != NONE]
        spare = [place for place in kept if listed[place] not in tags]
        places = [*range(len(kept), WIDTH), *reversed(spare)][: len(lacking)]
        candidates.tags[text, places], candidates.votes[text, places] = lacking, 0


@kernel
def _choose_candidates(votes: tuple[Any, ...], damping: Floats, hashes: Hashes, sums: Floats) -> tuple[Ints, Floats]:
    """Each text's WIDTH tags with the highest sum of votes times `damping`, best first, and those scores.

    Ties go by hash, since a tag's number depends on the order of learning. `sums` is scratch space, and is left zero.
    """
    texts = len(votes[0][0]) - 1
    best, totals = np.zeros((texts, WIDTH), np.int32), np.zeros((texts, WIDTH), np.float32)
    voted, scores = np.empty(len(sums) + 1, np.int32), np.empty(len(sums) + 1, np.float32)
    bits, keys = scores.view(np.int32), np.empty(len(sums) + 1, np.int64)  # positive floats sort like their bits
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
