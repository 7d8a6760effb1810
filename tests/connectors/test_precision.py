import random

import pytest

from tagstream.decision.policy import Policy
from tagstream.events import now_ms
from tagstream.messages_pb2 import ConnectedPost, PlatformTag
from tagstream_services.connectors.precision import MIN_APPLIED, WINDOW, PrecisionMonitor
from tagstream_services.connectors.vocabulary import Vocabulary


class Tags:
    def tags(self):
        return [("1", "bug"), ("2", "feature")]


@pytest.fixture
def monitor():
    (vocabulary := Vocabulary(Tags())).refresh()
    return PrecisionMonitor(vocabulary)


def scored(number, confidence, is_right):
    """A post that `bug` was suggested for."""
    suggestions, tags = [PlatformTag(id="1", confidence=confidence)], [PlatformTag(id="1" if is_right else "2")]
    return ConnectedPost(id=str(number), digest=2, scored=True, suggestions=suggestions, tags=tags)


def applied(number, confidence, is_kept):
    tag = [PlatformTag(id="1", confidence=confidence, applied=True)]
    fate = {"tags": tag, "machine_tags": tag} if is_kept else {"rejected_tags": tag}
    fields = {"created_at_ms": now_ms(), "scored": True, "left_to_us": True, "write": "key", "suggestions": tag}
    return ConnectedPost(id=str(number), digest=2, **fields, **fate)


def calibrated(rng, numbers):
    return [scored(number, confidence := rng.random(), rng.random() < confidence) for number in numbers]


@pytest.mark.parametrize("precision", [0.75, 0.8, 0.9])
def test_the_threshold_is_a_little_above_the_one_that_gives_the_precision(monitor, precision):
    monitor.add(calibrated(random.Random(1), range(WINDOW)))
    threshold = monitor.threshold(precision, Policy())
    assert precision - 0.01 < (threshold.confidence + 1) / 2 < precision + 0.06
    assert threshold.precision > precision
    assert threshold.coverage == pytest.approx(1 - threshold.confidence, abs=0.05)


def test_sure_tags_do_not_let_unlikely_ones_through(monitor):
    monitor.add(scored(number, 0.99 if number % 10 else 0.2, number % 10) for number in range(WINDOW))
    assert monitor.threshold(0.8, Policy()).confidence == pytest.approx(0.99)


def test_only_the_latest_posts_count(monitor):
    monitor.add(scored(number, 0.9, number < 4 * WINDOW) for number in range(5 * WINDOW))
    assert monitor.threshold(0.5, Policy()) == (None, WINDOW, None, 0)


def test_a_blocked_tag_is_neither_a_suggestion_nor_a_test(monitor):
    monitor.add(scored(number, 0.9, number % 2) for number in range(100))
    assert monitor.threshold(0.9, Policy().block("feature"))[1:] == (50, 1, 1)
    assert monitor.threshold(0.1, Policy().block("bug")).confidence is None


def test_applied_tags_that_stay_never_lower_the_threshold_and_removed_ones_raise_it(monitor):
    monitor.add(calibrated(random.Random(1), range(WINDOW)))
    start = monitor.threshold(0.8, Policy()).confidence
    monitor.add(applied(2000 + number, 0.95, True) for number in range(100))
    assert monitor.threshold(0.8, Policy()).confidence == start < 0.75
    monitor.add(applied(3000 + number, 0.75, False) for number in range(60))
    assert monitor.threshold(0.8, Policy()).confidence == pytest.approx(0.95)
    monitor.add(applied(2000 + number, 0.95, False) for number in range(100))
    assert monitor.threshold(0.8, Policy()).confidence is None


def test_a_few_removals_stop_nothing(monitor):
    monitor.add(calibrated(random.Random(1), range(WINDOW)))
    monitor.add(applied(2000 + number, 0.95, False) for number in range(MIN_APPLIED - 1))
    assert monitor.threshold(0.8, Policy()).confidence


def test_the_precision_is_that_of_the_tags_that_the_rules_let_through(monitor):
    records = [scored(number, 0.9, True) for number in range(WINDOW)]
    for record in records:
        record.suggestions.add(id="2", confidence=0.8)
    monitor.add(records)
    assert monitor.threshold(0.4, Policy()).precision == 0.5
    assert monitor.threshold(0.4, Policy().group("type", ["bug", "feature"])).precision == 1
