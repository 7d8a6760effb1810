from random import Random

import numpy as np
import pytest

from tagstream.decision.policy import Policy, parse_miss_cost
from tagstream.decision.ranking import PostContext, rank
from tagstream.errors import InvalidInput

NAMES = np.array(["", "js", "JavaScript", "homework", "css"], object)


def ranked(policy, limit=5, chosen=()):
    confidences = np.array([[0.25, 0.5, 0.75, 0.125, 0]], np.float32)
    tags, chances, _ = rank(NAMES, np.array([[1, 2, 3, 4, 0]]), confidences, limit, policy, 0.5, [PostContext(chosen)])
    return dict(zip(tags[0], chances[0], strict=True))


def test_ranks_follow_confidence():
    assert list(ranked(Policy())) == ["homework", "JavaScript", "js", "css"]


def test_a_blocked_tag_makes_room_for_the_next():
    assert list(ranked(Policy().block("HOMEWORK"), limit=2)) == ["JavaScript", "js"]


def test_an_alias_adds_its_chance_to_its_target():
    assert ranked(Policy().alias("js", "javascript")) == {"homework": 0.75, "JavaScript": 0.625, "css": 0.125}


def test_choosing_or_blocking_a_tag_covers_its_aliases():
    policy = Policy().alias("js", "javascript")
    assert list(ranked(policy, chosen=["JS"])) == list(ranked(policy.block("javascript"))) == ["homework", "css"]


def test_rules_can_be_stored_and_undone():
    policy = Policy(2.0).block("Käse, alt").alias("js", "JavaScript")
    policy = policy.declare("Rust", "A language").group("Type", ["bug", "idea"]).restrict("ios", ["Mobile"])
    assert Policy.from_bytes(policy.to_bytes()) == policy
    undone = policy.unblock("käse,  ALT").unalias("JS").undeclare("rust").ungroup("type").restrict("iOS", [])
    assert undone == Policy(2.0)


@pytest.mark.parametrize(("tag", "target"), [("a", "A"), (" ", "c"), ("c", "x" * 300)])
def test_a_bad_alias_is_refused(tag, target):
    with pytest.raises(InvalidInput):
        Policy().alias("a", "b").alias(tag, target)


@pytest.mark.parametrize("cost", ["0", "-1", "nan", "inf", "many", ""])
def test_a_bad_miss_cost_is_refused(cost):
    with pytest.raises(InvalidInput, match="miss cost"):
        parse_miss_cost(cost)


def test_a_tag_is_renamed_any_number_of_times_and_each_rename_is_undone_alone():
    policy = Policy().alias("a", "b").alias("b", "c").alias("d", "a")
    assert policy.targets == {"a": "c", "b": "c", "d": "c"}
    assert policy.unalias("b").targets == {"a": "b", "d": "b"}
    assert policy.unalias("a").targets == {"b": "c", "d": "a"}


def test_a_declaration_is_removed_under_its_new_name():
    assert Policy().declare("air-fryer").alias("air-fryer", "fryer").undeclare("Fryer").declared == {}


def test_renaming_a_tag_back_makes_no_loop():
    assert Policy().alias("a", "b").alias("b", "c").alias("c", "a").targets == {"b": "a", "c": "a"}


def test_any_sequence_of_renames_leads_each_alias_to_a_tag_that_is_none():
    random, policy = Random(1), Policy()
    for _ in range(500):
        tag, target = random.sample("abcdefg", 2)
        policy = policy.alias(tag, target) if random.random() < 0.8 else policy.unalias(tag)
        assert not policy.targets.keys() & set(policy.targets.values())
        assert policy.target(tag) in (None, policy.resolved(target))
