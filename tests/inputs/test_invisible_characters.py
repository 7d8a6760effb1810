import json
import random
from contextlib import closing

import pytest

from tagstream.decision.policy import Policy
from tagstream.errors import InvalidSetting
from tagstream.ledger import ModelId, entry_for
from tagstream.messages_pb2 import Entry, Event, Tags
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream.tags import distinct_tags, tag_key, tidy_tag
from tagstream_services.api import Site
from tests.gateway.served import refusal
from tests.model.posts import model_of
from tests.replay.commands import figures, write
from tests.stores.oracle import centroids_in

BREADS = ["bread", "bread\u200b", "\u200ebread", "\ufeffbread", "br\u00adead", "bre\u200dad", "bread\ufe0f", "bread\0"]
BLANKS = ["\u200b", "\u200d\u200c", " \u2060 ", "\u3164", "\ufe0f", "\u2800", "\U000e0067", "\x7f"]
POSTS = [{"id": n, "text": "Rye loaf", "tags": [tag, BLANKS[n]]} for n, tag in enumerate(BREADS)]
NEEDED = {
    "Persian": "می\u200cخواهم",
    "Persian after a mark": "کتابِ\u200cما",
    "Arabic joined form": "ه\u200d",
    "Hindi half form": "क्\u200dष",
    "Hindi virama": "क्\u200cष",
    "Bengali": "র\u200d্যাব",
    "Malayalam chillu": "അവന്\u200d",
    "Sinhala": "ශ්\u200dරී",
    "Mongolian": "ᠨ\u180b\u180eᠠ",
    "Hebrew": "ל\u05b7\u034f\u05b4ם",
    "kanji variant": "葛\U000e0100",
    "family": "👨\u200d👩\u200d👧",
    "skin tone": "🏃🏽\u200d♀\ufe0f",
    "rainbow flag": "🏳\ufe0f\u200d🌈",
    "heart": "❤\ufe0f",
    "keycap": "1\ufe0f\u20e3",
    "Scotland": "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
}


@pytest.mark.parametrize("name", NEEDED)
def test_what_a_script_or_an_emoji_needs_stays(name):
    tag = NEEDED[name]
    bare = "".join(one for one in tag if tidy_tag(one))
    assert list(distinct_tags([f"\u200f{tag}\u200b", tag, bare]).values()) == [tag, tidy_tag(bare)]


@pytest.mark.parametrize(
    ("given", "tidy"),
    [
        ("\u200cکتاب\u200c", "کتاب"),
        ("کار\u200cها", "کارها"),  # these letters never join
        ("می\u200c\u200f\u200cخواهم", "می\u200cخواهم"),
        ("Auf\u200clage", "Auflage"),
        ("cafe\u200b\u0301", "café"),
        ("street \u200b food", "street food"),
        ("\u202aC#\u202c", "C#"),
        ("🍞\u200d", "🍞"),
        ("⭐\ufe0f", "⭐"),
        ("❤\ufe0f\ufe0f", "❤\ufe0f"),
        ("2024\ufe0f", "2024"),
    ],
)
def test_what_changes_nothing_goes(given, tidy):
    assert distinct_tags([given]) == {tag_key(tidy): tidy}


def test_a_tidy_spelling_and_a_key_are_the_same_tag_again():
    rng, characters = random.Random(1), "".join([*NEEDED.values(), *BLANKS, "aE\u0301™ℹ¨ﺑ\ufe0e\x1c"])
    for _ in range(3000):
        tidy, key = tidy_tag(tag := "".join(rng.choices(characters, k=4))), tag_key(tag)
        assert (tidy_tag(tidy), tag_key(tidy), tag_key(key), bool(key)) == (tidy, key, key, bool(tidy))


def test_a_file_has_one_tag():
    shown = figures("replay", write("p.jsonl", POSTS), "--state", "s")
    assert (shown["posts"], shown["tags"], [row["tag"] for row in shown["by_tag"]]) == (8, 1, ["bread"])


def test_python_has_one_tag():
    with Site(state="s") as site:
        site.learn(POSTS[1:])
        assert (site.suggest("Rye").tags, site.suggest("Rye", tags=["b\u2060read"]).tags) == (["bread"], [])


def test_http_has_one_tag_in_posts_and_rules(served):
    site = served.site()
    site.put("first", "Rye loaf", ["\u200ebread", "\u200b"])
    site("POST", "/posts", content="\n".join(map(json.dumps, POSTS)))
    assert (site("GET", "").json()["tags"], site.suggested("Rye")) == (1, ["bread"])
    site("PUT", "/moderation/aliases/bread%E2%80%8B", json={"target": "\ufeffloaf"})
    assert site.suggested("Rye") == ["loaf"]
    assert refusal(site("PUT", "/moderation/blocked/%E2%80%8B")) == (422, "tag")


def stored(post, *tags):
    """As a ledger holds a post whose tags were not tidied."""
    return Entry(id=post, terms="rye loaf", tags=Tags(names=tags))


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_stored_look_alikes_leave_the_rows_that_they_are_in(kind, request, tmp_path):
    url, model = kind == "redis" and request.getfixturevalue("redis_url"), ModelId("s")
    with closing(RedisStore(url) if url else SqliteStore(tmp_path)) as store:
        store.write(entries={model: [stored("1", "bread\u200b", "\u200b"), stored("2", "bread", "br\u00adead")]})
        assert (store.size(model).tags, store.fingerprint(model)) == (
            4,
            "76c62fdd0c319f61fc4f685bc42a9b5d",
        )  # as 0.1.0 has them
        again = entry_for(Event(id="2", tags=Tags(names=["br\u00adead"])), "rye")
        store.write(entries={model: [Entry(id="1"), again]})
        assert (store.size(model).posts, store.size(model).tags) == (1, 1)
        if url:
            assert centroids_in(url) == {(tag, term): 1 for tag in ("", "bread") for term in ("", "rye")}


def test_a_model_merges_stored_look_alikes():
    model = model_of([])
    model.apply([stored("1", "bread\u200b", "\u200b"), stored("2", "bread", "br\u00adead"), stored("3", "\u200b")])
    assert (model.tags.keys, model.tag_use("bread"), len(model)) == (["", "bread"], ("bread", 2), 3)
    model.apply([Entry(id="2")])
    assert model.tag_counts().tolist() == [0, 1]


def test_a_row_without_an_id_keeps_the_one_that_it_was_stored_under():
    figures("replay", write("p.jsonl", [{"text": "Rye", "tags": ["bread\u200b", "\u200b"]}]), "--state", "s")
    with Site(state="s") as site:
        site.learn([{"id": "836c4ed27280f6efe622281f-1", "deleted": True}])  # as 0.1.0 names it
        assert site.status()["posts"] == 0


def stored_policy(blocked=(), aliases=()):
    return Policy.from_bytes(json.dumps({"blocked": {tag: tag for tag in blocked}, "aliases": dict(aliases)}).encode())


def test_stored_rules_act_on_the_one_tag_and_can_be_undone():
    policy = stored_policy(["spam\u200b", "\u200b"], {"j\u00ads": "JavaScript\u200e"})
    assert policy.rules_to_json() == {"blocked": ["spam"], "aliases": {"js": "JavaScript"}}
    assert [policy.shown(tag) for tag in ("spam", "js")] == [None, "JavaScript"]
    assert policy.unblock("spam").unalias("j\u00ads") == Policy()
    with pytest.raises(InvalidSetting, match="itself"):
        policy.alias("bread\u200b", "bread")


@pytest.mark.parametrize(
    ("given", "aliases"),
    [
        ({"a\u200b": "a"}, {}),
        ({"a": "\u200b", "\u200b": "b"}, {}),
        ({"a\u200b": "x", "a": "y"}, {"a": "y"}),
        ({"a": "b\u200b", "b": "c"}, {"a": "c", "b": "c"}),
        ({"a": "b\u200b", "b": "a\u200b"}, {"a": "b"}),
    ],
)
def test_stored_aliases_form_no_loop(given, aliases):
    assert stored_policy(aliases=given).targets == aliases
