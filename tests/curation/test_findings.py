"""What an audit finds on a small site with known faults."""

import random
from contextlib import closing

import pytest

from tagstream.stores.sqlite import SqliteStore
from tagstream_services.api import Site
from tagstream_services.operations.audit import audit_site
from tagstream_services.sites.policy import change_policy

WORDS = {
    "baking": "sourdough loaf crust yeast oven flour",
    "coffee": "espresso grinder roast beans crema milk",
    "knives": "blade steel sharpen edge whetstone handle",
    "wine": "cork tannin vintage decant cellar grape",
}


@pytest.fixture
def audit(tmp_path):
    """Learns 30 posts on each topic, and those that are given."""
    rng = random.Random(1)

    def learn_and_audit(*posts, policy=lambda policy: policy):
        usual = [(topic, [topic]) for _ in range(30) for topic in WORDS]
        rows = [{"id": n, "about": about, "tags": tags} for n, (about, tags) in enumerate(usual)] + list(posts)
        with Site(state=tmp_path) as site, closing(SqliteStore(tmp_path)) as store:
            site.learn(row | {"text": " ".join(rng.sample(WORDS[row["about"]].split(), 4))} for row in rows)
            change_policy(store, site.name, policy)
            before = store.revision()
            found = audit_site(store, site.name)
            assert store.revision() == before
            return found

    return learn_and_audit


def post(post_id, about, tags, **fields):
    return {"id": post_id, "about": about, "tags": tags, **fields}


def test_the_doubtful_come_first_and_then_the_missing(audit):
    found = audit(post("wrong", "coffee", ["coffee", "KNIVES"]), post("untagged", "wine", None)).findings
    assert [finding[:3] for finding in found] == [("wrong", "KNIVES", "doubtful"), ("untagged", "wine", "missing")]
    assert found[0].confidence < 0.5 < found[1].confidence


def test_a_machine_tag_is_judged_too(audit):
    found = audit(post("ours", "coffee", ["coffee", "wine"], machine_tags=["wine"])).findings
    assert [finding[:3] for finding in found] == [("ours", "wine", "doubtful")]


def test_no_tag_is_missing_that_is_rejected_blocked_or_ruled_out(audit):
    posts = post("a", "wine", [], rejected_tags=["Wine"]), post("b", "coffee", None), post("c", "knives", None)
    assert audit(*posts, policy=lambda policy: policy.block("coffee").restrict("knives", ["tools"])).findings == []


def test_spellings_plurals_and_tags_that_are_alike_are_proposed(audit):
    twins = [post(f"twin{n}", "coffee", ["java"]) for n in range(15)]
    names = ["sour-dough", "sour-dough", "sourdough", "wines", "v1.10", "v11.0", "sign-in", "sign-up"]
    found = audit(*twins, *(post(f"name{n}", "wine", ["wine", name]) for n, name in enumerate(names))).proposals
    assert [proposal[:5] for proposal in found] == [
        ("sourdough", "sour-dough", "spelling", 1, 2),
        ("wines", "wine", "word form", 1, 38),
        ("java", "coffee", "alike", 15, 30),
    ]


def test_the_tags_of_one_group_are_not_proposed(audit):
    twins = [post(f"twin{n}", "coffee", ["java"]) for n in range(15)]
    assert audit(*twins, policy=lambda policy: policy.group("drink", ["coffee", "java"])).proposals == []
