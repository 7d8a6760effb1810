"""A post's body and category in the commands and the Python API."""

import json
from pathlib import Path

import pytest

from tagstream.errors import InvalidInput
from tagstream_services.api import Site
from tests.replay.commands import TOPICS, figures, posts, run, status, write

POSTS = [
    {"id": f"{tag}{n}", "text": "Please help", "body": f"<p>{words}</p>", "category": f"On {tag}", "tags": [tag]}
    for n in range(20)
    for tag, words in TOPICS.items()
]
ASKED = {"text": "Please help", "body": "My **espresso** is sour", "category": "On coffee"}


@pytest.fixture
def site():
    run("replay", write("p.jsonl", POSTS), "--state", "s")
    with Site(state="s") as site:
        yield site


def test_every_way_of_asking_gives_the_same_answer(site):
    expected = site.suggest(**ASKED).to_json()
    assert (
        expected != site.suggest(ASKED["text"], body=ASKED["body"]).to_json() != site.suggest(ASKED["text"]).to_json()
    )
    assert site.suggest_many(["a title", ASKED | {"tags": ["coffee"]}])[1].to_json() == expected
    flags = "--category", ASKED["category"], "--state", "s"
    assert figures("suggest", ASKED["text"], "--body", ASKED["body"], *flags) == expected
    Path("q.csv").write_text("id,title,description\n1,{text},{body}\n".format(**ASKED))
    for arguments in ("q.csv", *flags), (write("q.jsonl", [ASKED | {"id": 1}]), "--state", "s"):
        assert json.loads(run("suggest", "--input", *arguments).stdout) == expected | {"id": "1"}


def test_a_body_alone_is_enough(site):
    assert site.suggest(body="A dull blade").tags[0] == "knives"
    assert (
        site.suggest_many([{"text": float("nan"), "body": "A dull blade", "category": float("nan")}])[0][0].tag
        == "knives"
    )
    assert "knives" in run("suggest", "--body", "A dull blade", "--state", "s").stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["a", {"body": 7}], "item 2: body must be a string"),
        ([{"category": "a"}], "text is missing"),
        (ASKED, "one post"),
    ],
)
def test_a_wrong_post_among_many_is_named(site, given, message):
    with pytest.raises(InvalidInput, match=message):
        site.suggest_many(given)


def test_python_a_backup_and_a_rebuild_keep_bodies_and_categories(site):
    with Site(state="python") as other:
        other.learn(POSTS)
    run("export", "backup.jsonl.gz", "--state", "s")
    run("import", "backup.jsonl.gz", "--state", "restored")
    assert "It holds the same posts" in run("rebuild", "start", "p.jsonl", "--state", "s").stdout
    run("rebuild", "switch", "--state", "s")
    run("replay", "p.jsonl", "--state", "titles", "--ignore-column", "body", "--ignore-column", "category")
    *whole, titles = (status(state)["fingerprint"] for state in ("s", "python", "restored", "titles"))
    assert (len(set(whole)), titles in whole) == (1, False)


def test_a_comparison_reads_bodies(site):
    run("rebuild", "start", "p.jsonl", "--state", "s")
    new = write("new.jsonl", [post | {"id": f"new-{post['id']}", "text": ""} for post in POSTS[:3]])
    assert figures("rebuild", "compare", new, "--state", "s")["standby"]["precision_at_1"] == 1


def test_a_report_quotes_only_the_start_of_a_post_without_a_title():
    run("replay", write("p.jsonl", posts(90)), "--state", "s")
    post = {"id": "odd", "body": f"<p>{TOPICS['coffee']}</p>" + " and so on" * 50 + " unpublished", "tags": ["tea"]}
    [mistake] = figures("replay", write("odd.jsonl", [post]), "--state", "s", "--report", "r.html")["mistakes"]
    assert (mistake["text"][:20], mistake["text"][-1]) == (TOPICS["coffee"][:20], "…")
    assert "unpublished" not in Path("r.html").read_text()
