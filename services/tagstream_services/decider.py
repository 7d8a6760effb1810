"""The decider's step: candidates in, results out. Every held-out post that has tags also trains it."""

import time
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from tagstream.decision.classifier import CandidateBatch, TrainingBatch
from tagstream.decision.policy import Policy
from tagstream.decision.ranking import DEFAULT_LIMIT, rank
from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Candidates, Result
from tagstream.model.evidence.base import WIDTH
from tagstream.model.features import FEATURES
from tagstream.model.tables.arrays import Bytes
from tagstream.stores.base import Store
from tagstream.tags import tag_hash
from tagstream_services.batches import site_by_site
from tagstream_services.documents import POLICY
from tagstream_services.models import site_of
from tagstream_services.shared_weights import SharedWeights

_SHARING_SECONDS = 1.0
_parse_policy = lru_cache(256)(Policy.from_bytes)


class Decider:
    """Shares its weights about once a second while it is busy. Call `share` when it is idle, and at the end."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._weights: dict[str, SharedWeights] = {}
        self._shared_at = time.monotonic()

    def __call__(self, candidates: Sequence[Candidates]) -> list[Result]:
        if time.monotonic() > self._shared_at + _SHARING_SECONDS:
            self.share()
        models = ((tokens := message.tokens).model or tokens.event.site for message in candidates)
        return site_by_site(candidates, models, self._decide)

    def share(self) -> None:
        for weights in self._weights.values():
            weights.share()
        self._shared_at = time.monotonic()

    def _decide(self, model: str, candidates: list[Candidates]) -> list[Result]:
        site = site_of(model)
        if model not in self._weights:
            self._weights[model] = SharedWeights(self._store, model)
        classifier, policy = self._weights[model].classifier, _parse_policy(self._store.read(site, POLICY))
        threshold = classifier.threshold(policy.miss_cost)
        names, places, cases = _unpack(candidates)
        ranked = rank(names, places, classifier.confidences(cases), DEFAULT_LIMIT, policy)
        results = list(map(partial(_result, threshold), candidates, *ranked))
        if lesson := _lesson(candidates, cases):  # only now, since a batch that is refused comes again in parts
            classifier.learn(lesson)
        return results


def _result(threshold: float, candidates: Candidates, tags: list[str], confidences: list[float]) -> Result:
    result = Result()  # assigning fields is quicker than passing them
    result.event.CopyFrom(candidates.tokens.event)
    result.held_out = candidates.held_out
    if abstention := candidates.abstention:
        result.abstention = abstention
    add = result.suggestions.add
    for tag, confidence in zip(tags, confidences, strict=True):
        suggestion = add()
        suggestion.tag, suggestion.confidence = tag, confidence
        if confidence >= threshold:
            suggestion.selected = True
    return result


def _unpack(candidates: list[Candidates]) -> tuple[np.ndarray, np.ndarray, CandidateBatch]:
    """All the candidates' names after an empty one, where each post's stand among them, and their cases."""
    tags = [message.tags[:] for message in candidates]
    sizes = np.array(list(map(len, tags)))
    features = _padded([message.features for message in candidates], sizes, len(FEATURES))
    hashes = _padded([message.hashes for message in candidates], sizes, 4).view("<u4")[..., 0]
    present = np.arange(WIDTH) < sizes[:, None]
    places = np.cumsum(present).reshape(present.shape) * present
    return np.array(["", *chain.from_iterable(tags)], object), places, CandidateBatch(features, hashes, present)


def _padded(blocks: list[bytes], sizes: np.ndarray, each: int) -> Bytes:
    """By post, candidate and byte."""
    if sizes.max() > WIDTH or (sizes * each).tolist() != list(map(len, blocks)):
        raise InvalidInput(
            f"a post must have at most {WIDTH} candidates, each with a hash and {len(FEATURES)} features"
        )
    joined = bytearray().join([block.ljust(WIDTH * each, b"\0") for block in blocks])
    return np.frombuffer(joined, np.uint8).reshape(-1, WIDTH, each)


def _lesson(candidates: list[Candidates], cases: CandidateBatch) -> TrainingBatch | None:
    truths = {
        post: set(map(tag_hash, event.tags.names[:]))
        for post, message in enumerate(candidates)
        if (event := message.tokens.event).HasField("tags") and message.held_out and message.tags
    }
    if not truths:
        return None
    posts = np.array(list(truths))
    features, hashes, present = cases.features[posts], cases.hashes[posts], cases.present[posts]
    sizes = np.array(list(map(len, truths.values())), np.int32)
    owners, true = np.repeat(np.arange(len(sizes)), sizes), np.fromiter(chain(*truths.values()), np.uint32)
    found, places = np.nonzero(hashes[owners] == true[:, None])
    right = np.zeros_like(present)
    right[owners[found], places] = True
    return TrainingBatch(features, hashes, present, right & present, sizes)
