from dataclasses import replace
from itertools import compress
from random import Random

import numpy as np
import pytest

from tagstream.decision.policy import Policy
from tagstream.decision.ranking import PostContext, rank
from tagstream.errors import InvalidSetting

NAMES = np.array(["", "bug", "feature", "ios", "ui"], object)
TYPE = Policy().group("type", ["Bug", "feature"])


def offered(policy, confidences=(0.8, 0.7, 0.9, 0.6), limit=5, **context):
    """A selected tag has a star."""
    chances = np.array([confidences], np.float32)
    ranked = rank(NAMES, np.array([[1, 2, 3, 4]]), chances, limit, policy, 0.5, [PostContext(**context)])
    return " ".join(tag + "*" * selected for tag, selected in zip(ranked.tags[0], ranked.selected[0], strict=True))


def test_only_the_best_of_a_group_is_selected_and_the_others_are_still_offered():
    assert offered(TYPE) == "ios* bug* feature ui*"


def test_a_chosen_tag_counts_towards_its_group_and_the_most():
    assert offered(TYPE, chosen=["FEATURE"]) == "ios* bug ui*"
    assert offered(Policy(most_tags=2), chosen=["other"]) == "ios* bug feature ui"


def test_a_group_that_needs_a_tag_gets_its_best_one_even_from_beyond_the_limit():
    needed = Policy().group("type", ["bug", "feature"], at_least=1)
    assert offered(needed, (0.1, 0.2, 0.9, 0.3), limit=2) == "ios* feature*"
    assert offered(replace(needed, most_tags=1)) == "ios bug* feature ui"


def test_a_restricted_tag_is_offered_only_in_its_categories():
    policy = Policy().restrict("iOS", ["Mobile", "Apps"])
    assert offered(policy, category="MOBILE") == "ios* bug* feature* ui*"
    assert offered(policy, category="Web") == offered(policy) == "bug* feature* ui*"


def test_rules_follow_a_renamed_tag():
    policy = TYPE.restrict("ios", ["Mobile"]).alias("bug", "defect").alias("ios", "apple")
    assert offered(policy) == "defect* feature ui*"


def test_each_broken_rule_gets_a_sentence():
    rules = replace(TYPE.restrict("ios", ["Mobile"]), most_tags=2).rules
    assert list(rules.violations(["bug", "IOS"], "mobile")) == []
    assert list(rules.violations(["bug", "feature", "ios"], "")) == [
        "Choose at most 1 of bug, feature.",
        "The tag ios is only for posts in Mobile.",
        "Choose at most 2 tags.",
    ]


def test_a_group_asks_only_for_tags_that_could_be_offered():
    policy = Policy().group("type", ["slam", "secret"], at_least=1).block("secret").restrict("slam", ["Maps"])
    assert list(policy.rules.violations([], "maps")) == ["Choose exactly 1 of slam."]
    assert list(policy.rules.violations([], "other")) == []
    assert list(Policy().group("two", "ab", 2, 2).alias("a", "b").rules.violations(["b"], "")) == []
    with pytest.raises(InvalidSetting, match="need 2 tags"):
        replace(Policy().group("two", "ab", 2, 2), most_tags=1)


def test_tags_that_fit_break_no_rule_and_no_other_could_join_them():
    random, tags = Random(1), list("abcdefgh")
    for _ in range(300):
        policy = Policy(most_tags=random.choice([None, 2, 4])).restrict(random.choice(tags), ["here"])
        for name in "xyz":
            policy = policy.group(name, random.sample(tags, 3), random.randint(1, 2))
        rules, wanted = policy.rules, random.sample(tags, 6)
        kept = list(compress(wanted, rules.fitting(wanted, category="elsewhere")))
        assert not list(rules.violations(kept, "elsewhere"))
        assert all(list(rules.violations([*kept, tag], "elsewhere")) for tag in wanted if tag not in kept)


@pytest.mark.parametrize(
    ("tags", "bounds"),
    [([], (1, 0)), (["a", "A"], (2, 2)), (["a"], (0, 0)), (["a", "b"], (1, 2)), (["a", " "], (1, 0))],
)
def test_a_group_that_no_post_could_satisfy_is_refused(tags, bounds):
    with pytest.raises(InvalidSetting):
        Policy().group("type", tags, *bounds)
