"""Declaring tags, setting rules, and looking up tags and posts, by route and by command."""

import orjson
import pytest
from click.testing import CliRunner

from tagstream.errors import InvalidInput
from tagstream_services.cli import tagstream
from tests.gateway.served import refusal
from tests.kafka.pipeline import eventually

BOTH = "grind espresso and sharpen a blade"


@pytest.fixture
def site(served):
    return served.site().teach()


@pytest.fixture
def run(served, site):
    return lambda *arguments: served.run(*arguments, "--site", site.name)


def suggest(site, text, **fields):
    return site("POST", "/suggest", json={"text": text, **fields}).json()


def test_a_declared_tag_is_suggested_at_once_from_its_name_and_description(site):
    assert site("PUT", "/moderation/declared/Tea", json={"description": "Brewing oolong"}).status_code == 204
    assert site.suggested("which tea is best")[0] == site.suggested("oolong leaves")[0] == "Tea"
    assert site("GET", "/tags?q=te").json() == {"tags": [{"tag": "Tea", "posts": 0, "description": "Brewing oolong"}]}
    assert site("GET", "").json()["posts"] == 3
    assert site("DELETE", "/moderation/declared/tea").status_code == 204
    assert (site.suggested("oolong"), site("GET", "/tags?q=te").json()) == ([], {"tags": []})


def test_a_site_can_start_with_declared_tags_alone(served):
    served.run("tags", "add", "tea", "--description", "oolong", "--site", (site := served.site()).name)
    eventually(lambda: site.suggested("oolong") == ["tea"])


def test_a_merge_joins_the_counts_and_can_be_undone(site, run):
    site("PUT", "/moderation/aliases/coffee", json={"target": "baking"})
    assert site("GET", "/tags?q=coff").json() == {"tags": [{"tag": "baking", "posts": 2, "alias": "coffee"}]}
    assert run("tags", "list") == "        2  baking\n        1  knives\n"
    site("DELETE", "/moderation/aliases/coffee")
    assert orjson.loads(run("tags", "list", "cofee", "--json")) == {"tags": [{"tag": "coffee", "posts": 1}]}


def test_a_rule_for_a_tag_that_nobody_uses_gets_a_warning(served, site):
    done = CliRunner().invoke(tagstream, ["tags", "group", "x", "coffee", "cofee", "--site", site.name, *served.place])
    assert done.stderr.splitlines()[:-1] == ["Warning: no post has the tag 'cofee', and it is not declared."]


def test_rules_bind_suggestions_results_and_lookups(site):
    site("PUT", "/moderation/groups/topic", json={"tags": ["coffee", "knives"], "at_least": 1}).raise_for_status()
    site("PUT", "/moderation/categories/baking", json={"categories": ["Oven"]}).raise_for_status()
    site.put("new", BOTH + " sourdough")
    for answer in suggest(site, BOTH + " sourdough"), site("GET", "/posts/new/suggestions").json():
        assert sorted(one["tag"] for one in answer["suggestions"]) == ["coffee", "knives"]
        assert sum(one["selected"] for one in answer["suggestions"]) == 1
        assert "violations" not in answer
    site.put("in its category", "sourdough", category="oven")
    assert site("GET", "/posts/in its category/suggestions").json()["suggestions"][0]["tag"] == "baking"
    assert suggest(site, BOTH, tags=[])["violations"] == ["Choose exactly 1 of coffee, knives."]
    assert "violations" not in suggest(site, BOTH, tags=["coffee", "baking"], category="oven")
    assert [tag["tag"] for tag in site("GET", "/tags?chosen=coffee").json()["tags"]] == ["baking"]
    assert site("GET", "/tags?chosen=coffee&category=").json()["tags"] == []


def test_routes_and_commands_set_and_undo_the_same_rules(site, run):
    run("tags", "add", "Tea", "--description", "Oolong")
    run("tags", "group", "topic", "coffee", "knives", "--at-most", 1)
    run("tags", "restrict", "baking", "Oven", "Grill")
    run("tags", "most", 2)
    assert run("tags", "rules").splitlines() == [
        "declared Tea: Oolong",
        "group    topic: at most 1 of coffee, knives",
        "only in  Oven, Grill: baking",
        "most     2",
    ]
    rules, none = site("GET", "/moderation").json(), {"blocked": [], "aliases": {}}
    for path in ("declared/tea", "groups/Topic", "categories/baking", "most-tags"):
        assert site("DELETE", f"/moderation/{path}").status_code == 204
    assert site("GET", "/moderation").json() == none
    site("PUT", "/moderation/declared/Tea", json={"description": "Oolong"})
    site("PUT", "/moderation/groups/topic", json=rules["groups"]["topic"])
    site("PUT", "/moderation/categories/baking", json={"categories": ["Oven", "Grill"]})
    site("PUT", "/moderation/most-tags", json={"most_tags": 2})
    assert orjson.loads(run("tags", "rules", "--json")) == rules
    for undo in (["remove", "tea"], ["ungroup", "topic"], ["restrict", "baking"], ["most", 0]):
        run("tags", *undo)
    assert site("GET", "/moderation").json() == none


@pytest.mark.parametrize(
    ("method", "path", "body", "refused"),
    [
        ("PUT", "/moderation/declared/tea", {"description": "x" * 2001}, (422, "description")),
        ("PUT", "/moderation/groups/type", {"tags": ["a", None]}, (422, "tags")),
        ("PUT", "/moderation/groups/type", {"tags": ["a", "b"], "at_least": 2}, (409, "tags")),
        ("PUT", "/moderation/groups/%20", {"tags": ["a"]}, (422, "name")),
        ("PUT", "/moderation/categories/tea", {"categories": [" "]}, (422, "categories")),
        ("PUT", "/moderation/most-tags", {"most_tags": True}, (422, "most_tags")),
        ("GET", "/tags?q=" + "x" * 300, None, (422, "q")),
        ("GET", "/tags?chosen=" + "x" * 300, None, (422, "chosen")),
        ("GET", "/tags?limit=0", None, (422, "limit")),
        ("GET", "/posts/unknown", None, (404, "id")),
        ("POST", "/similar", {"text": "blade", "limit": 101}, (422, "limit")),
    ],
)
def test_bad_input_names_its_field(site, method, path, body, refused):
    assert refusal(site(method, path, json=body)) == refused


def test_a_stored_post_is_shown_until_it_is_deleted(site, run):
    fields = {"url": "https://forum.example/7", "author": "member-7", "category": "help", "rejected_tags": ["c"]}
    site.put("a/7", "A dull blade", ["a", "b"], machine_tags=["b"], **fields)
    post = {"id": "a/7", "text": "A dull blade", "tags": ["a", "b"], "machine_tags": ["b"], **fields}
    assert site("GET", "/posts/a%2F7").json() == orjson.loads(run("posts", "show", "a/7", "--json")) == post
    assert "tags           a, b\n" in run("posts", "show", "a/7")
    site("DELETE", "/posts/a%2F7")
    assert site("GET", "/posts/a%2F7").status_code == 404
    with pytest.raises(InvalidInput, match="does not have the post 'a/7'"):
        run("posts", "show", "a/7")


def test_similar_posts_are_ranked_by_title_and_body_and_include_the_untagged(site, run):
    site.put("untagged", "Sharpening a dull blade", url="https://forum.example/1")
    site.put("in the body", "A question", ["knives"], body="My blade came from a shop")
    site.put("deleted", "Sharpen a dull blade")
    site("DELETE", "/posts/deleted")
    posts = site("POST", "/similar", json={"text": "How do I sharpen my dull blades?"}).json()["posts"]
    assert [post["id"] for post in posts] == ["untagged", "knives", "in the body"]
    assert run("posts", "similar", "dull", "--limit", 1).endswith("Sharpening a dull blade  https://forum.example/1\n")
    assert site("POST", "/similar", json={"text": "the unheard"}).json() == {"posts": []}
