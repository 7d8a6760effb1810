"""The confidence from which tags may be applied, for a precision that is measured on the site's own posts."""

import heapq
import math
from collections.abc import Iterable
from itertools import compress, groupby
from operator import itemgetter
from typing import NamedTuple

from tagstream.decision.policy import Policy
from tagstream.events import now_ms
from tagstream.messages_pb2 import ConnectedPost, PlatformTag
from tagstream_services.connectors.tag_origins import ids_of, peoples_tags
from tagstream_services.connectors.vocabulary import Vocabulary

WINDOW = 1000  # posts
MIN_CONFIDENCE = 0.5  # a tag that is more likely wrong is not applied, however many sure ones make up for it
MIN_APPLIED = 30  # fewer applied tags say too little
APPLIED_DAYS = 30
_Z = 1.28  # one-sided, at 90%

Case = tuple[float, bool]  # a suggestion's confidence, and whether it was right


class Threshold(NamedTuple):
    confidence: float | None  # None if no confidence reaches the precision
    posts: int  # the tests that it rests on
    precision: float | None  # of their suggestions with that confidence or more
    coverage: float  # the share of them that has such a suggestion


def lowest_confidence(cases: Iterable[Case], precision: float, z: float = -_Z) -> float | None:
    """The lowest from which on the suggestions reach the precision, judged `z` standard errors from their own.

    >>> lowest_confidence([(0.9, True)] * 20 + [(0.6, True), (0.6, False)] * 5, 0.9)
    0.9
    >>> lowest_confidence([(0.9, True)] * 5, 0.9)  # too few to tell
    """
    lowest, right, count = None, 0, 0
    for confidence, equal in groupby(sorted(cases, reverse=True), itemgetter(0)):
        for _, is_right in equal:
            right, count = right + is_right, count + 1
        # Wilson's score bound
        spread = z * math.sqrt(right * (count - right) / count + z * z / 4)
        if (right + z * z / 2 + spread) / (count + z * z) >= precision:
            lowest = confidence
    return lowest


class PrecisionMonitor:
    """Compares the suggestions that the newest posts got with the tags that they have now.

    People leave a right tag alone, so posts whose tagging was left to us cannot show that we are right. The threshold
    comes from the other posts. Applied tags can only raise it, when people remove too many.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._tests: dict[str, ConnectedPost] = {}
        self._written: dict[str, ConnectedPost] = {}

    def add(self, records: Iterable[ConnectedPost]) -> None:
        for record in records:
            self._tests.pop(record.id, None)
            self._written.pop(record.id, None)
            if record.left_to_us and record.write:
                self._written[record.id] = record
            elif record.scored and record.digest and record.tags and not record.left_to_us:
                self._tests[record.id] = record
            if len(self._tests) > 4 * WINDOW:
                self._tests = {test.id: test for test in _newest(self._tests.values(), 2 * WINDOW)}

    def threshold(self, precision: float, policy: Policy) -> Threshold:
        tests = _newest((test for test in self._tests.values() if self._true_keys(test, policy)), WINDOW)
        by_post = [self._cases(test, policy) for test in tests]
        cases = [case for of_post in by_post for case in of_post]
        confidence, applied = lowest_confidence(cases, precision), self._applied_cases()
        if confidence is not None and len(applied) >= MIN_APPLIED:
            kept_from = lowest_confidence(applied, precision, _Z)
            if kept_from is None:
                confidence = None
            elif kept_from > min(applied)[0]:
                confidence = max(confidence, kept_from)
        if confidence is None:
            return Threshold(None, len(tests), None, 0)
        right = [is_right for chance, is_right in cases if chance >= confidence]
        tagged = sum(any(chance >= confidence for chance, _ in of_post) for of_post in by_post)
        return Threshold(confidence, len(tests), sum(right) / len(right) if right else None, tagged / len(tests))

    def _key(self, tag: PlatformTag, policy: Policy) -> str | None:
        shown = policy.shown(self._vocabulary.name_of(tag))
        return shown and policy.key(shown)

    def _true_keys(self, test: ConnectedPost, policy: Policy) -> set[str]:
        return {key for tag in peoples_tags(test) if (key := self._key(tag, policy))}

    def _cases(self, test: ConnectedPost, policy: Policy) -> list[Case]:
        """Without the tags that could not be applied today, as they are blocked, deleted or ruled out."""
        true = self._true_keys(test, policy)
        usable = [
            tag
            for tag in test.suggestions
            if tag.confidence >= MIN_CONFIDENCE and self._key(tag, policy)
            if not tag.id or tag.id in self._vocabulary
        ]
        if policy.rules:
            usable = list(compress(usable, policy.rules.fitting([*map(self._vocabulary.name_of, usable)])))
        return [(tag.confidence, self._key(tag, policy) in true) for tag in usable]

    def _applied_cases(self) -> list[Case]:
        since = now_ms() - APPLIED_DAYS * 86_400_000
        self._written = {post: record for post, record in self._written.items() if record.created_at_ms >= since}
        return [
            (tag.confidence, tag.id not in ids_of(record.rejected_tags))
            for record in self._written.values()
            for tag in record.suggestions
            if tag.applied
        ]


def _newest(records: Iterable[ConnectedPost], count: int) -> list[ConnectedPost]:
    return heapq.nlargest(count, records, key=creation_order)


def creation_order(record: ConnectedPost) -> tuple[int, int, str]:
    """Times have whole seconds, and ids are numbers."""
    return record.created_at_ms, len(record.id), record.id
