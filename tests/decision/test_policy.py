import numpy as np
import pytest

from tagstream.decision.policy import Policy, parse_miss_cost
from tagstream.decision.ranking import rank
from tagstream.errors import InvalidInput

NAMES = np.array(["", "js", "JavaScript", "homework", "css"], object)


def ranked(policy, limit=5, chosen=None):
    confidences = np.array([[0.25, 0.5, 0.75, 0.125, 0]], np.float32)
    tags, chances = rank(NAMES, np.array([[1, 2, 3, 4, 0]]), confidences, limit, policy, chosen)
    return dict(zip(tags[0], chances[0], strict=True))


def test_ranks_follow_confidence():
    assert list(ranked(Policy())) == ["homework", "JavaScript", "js", "css"]


def test_a_blocked_tag_makes_room_for_the_next():
    assert list(ranked(Policy().block("HOMEWORK"), limit=2)) == ["JavaScript", "js"]


def test_an_alias_adds_its_chance_to_its_target():
    assert ranked(Policy().alias("js", "javascript")) == {"homework": 0.75, "JavaScript": 0.625, "css": 0.125}


def test_choosing_or_blocking_a_tag_covers_its_aliases():
    policy = Policy().alias("js", "javascript")
    assert list(ranked(policy, chosen=[["JS"]])) == list(ranked(policy.block("javascript"))) == ["homework", "css"]


def test_rules_can_be_stored_and_undone():
    policy = Policy(2.0).block("Käse, alt").alias("js", "JavaScript")
    assert Policy.from_bytes(policy.to_bytes()) == policy
    assert policy.unblock("käse,  ALT").unalias("JS") == Policy(2.0)


@pytest.mark.parametrize(("tag", "target"), [("a", "A"), ("c", "a"), ("b", "c"), (" ", "c"), ("c", "x" * 300)])
def test_loops_chains_and_bad_tags_are_refused(tag, target):
    with pytest.raises(InvalidInput):
        Policy().alias("a", "b").alias(tag, target)


@pytest.mark.parametrize("cost", ["0", "-1", "nan", "inf", "many", ""])
def test_a_bad_miss_cost_is_refused(cost):
    with pytest.raises(InvalidInput, match="miss cost"):
        parse_miss_cost(cost)


def test_a_target_knows_its_aliases_and_does_not_store_them_twice():
    policy = Policy().alias("JS", "JavaScript").alias("ecmascript", "javascript")
    assert policy.aliases_by_target == {"javascript": ["js", "ecmascript"]}
    assert Policy.from_bytes(policy.to_bytes()) == policy
