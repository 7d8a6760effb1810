from dataclasses import replace

import pytest

from tagstream.curation.lookup import TagIndex
from tagstream.decision.policy import Policy
from tagstream.replaced import replaced_record
from tagstream_services.sites.model_copy import empty_model
from tests.model.posts import entry

USES = {"bread": 3, "bread-machine": 5, "rye bread": 9, "breed": 2, "Crème-Brûlée": 1, "c": 1, "c#": 2, "c++": 3}


def index_for(policy):
    model = empty_model("en", policy)
    model.learn(entry(f"{tag}{n}", "text", [tag]) for tag, uses in USES.items() for n in range(uses))
    return TagIndex(model, policy), model


def found(query, policy=None, limit=10, **context):
    return [tag.tag for tag in index_for(policy or Policy())[0].find(query, limit, **context)]


@pytest.mark.parametrize(
    ("query", "tags"),
    [
        ("bread", ["bread", "bread-machine", "rye bread", "breed"]),
        ("BRE", ["bread-machine", "bread", "breed", "rye bread"]),
        ("mach", ["bread-machine"]),
        ("bread mac", ["bread-machine"]),
        ("ryebread", ["rye bread"]),
        ("brulee", ["Crème-Brûlée"]),
        ("braed", ["bread", "breed", "rye bread", "bread-machine"]),
        ("bred-machin", ["bread-machine"]),
        ("c#", ["c#"]),
        ("c", ["c", "c++", "c#", "Crème-Brûlée"]),
        ("macih", ["bread-machine"]),
        ("brx", []),
        (".*", []),
    ],
)
def test_the_exact_name_comes_first_then_prefixes_words_and_near_misses(query, tags):
    assert found(query) == tags


def test_an_empty_query_pages_through_all_tags_by_use():
    pages = [tag for offset in (0, 3, 6) for tag in found("", limit=3, offset=offset)]
    assert sorted(pages) == sorted(USES)
    assert [USES[tag] for tag in pages] == sorted(USES.values(), reverse=True)


def test_an_alias_finds_its_target_with_their_joined_count():
    index, _ = index_for(Policy().alias("bread", "loaves").alias("rye bread", "bread").declare("loaves", "Baked"))
    assert [tag.to_json() for tag in index.find("rye", 10)] == [
        {"tag": "loaves", "posts": 12, "alias": "rye bread", "description": "Baked"}
    ]


def test_what_a_post_could_not_take_is_left_out():
    policy = Policy().block("c#").group("language", ["c", "c++"]).restrict("crème-brûlée", ["desserts"])
    assert found("c", policy) == ["c", "c++", "Crème-Brûlée"]
    assert found("c", policy, category="") == ["c", "c++"]
    assert found("c", policy, chosen=["C"], category="Desserts") == ["Crème-Brûlée"]
    assert found("c", replace(policy, most_tags=1), chosen=["bread"]) == []


def test_the_index_follows_the_model():
    index, model = index_for(Policy())
    model.unlearn([replaced_record(entry(f"breed{n}", "text", ["breed"])) for n in range(2)])
    model.learn([entry("breed0", "", []), entry("breed1", "text", ["brezel"])])
    assert [(tag.tag, tag.posts) for tag in index.find("bre", 3)] == [("bread-machine", 5), ("bread", 3), ("brezel", 1)]
