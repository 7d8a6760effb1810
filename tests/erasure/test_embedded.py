"""Erasing from a state folder, by command, route and Python."""

import json
import os
import pty
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from deploy.local.services import TAGSTREAM
from tagstream.errors import InvalidInput, InvalidPost, Unavailable
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Answer, Entry, Result, Snippet
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.api import Site
from tagstream_services.monitoring.feed import FeedWriter, read_feed
from tagstream_services.pipeline import ANSWERS, PIPELINE
from tagstream_services.publisher.outbox import OUTBOX
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.keys import create_key, read_keys
from tagstream_services.sites.reviews import REVIEWS
from tagstream_services.sites.webhooks import set_webhook, site_webhook
from tests.erasure.planted import OTHERS, PLANTED, WORDS, words_in, words_under
from tests.gateway.served import refusal
from tests.kafka.pipeline import eventually, post
from tests.replay.commands import clean_build, figures, run, send_live, status, write

STATE = "--state", "s"
SELECTIONS = {"post": ("--post", "planted"), "author": ("--author", "zqwriter"), "all": ("--all",)}
BAD_ROWS = [PLANTED | {"version": "soon"}, {"id": "bad", "text": 5, "author": "ann"}]


@pytest.fixture
def store():
    """Open throughout, as a server's is, so that closing does not empty the log."""
    with closing(SqliteStore(Path("s"))) as opened:
        yield opened


@pytest.fixture
def planted(store):
    """The post is in two models, the feed, an answer, a review, another post's result, the outbox and rejects."""
    run("replay", write("history.jsonl", OTHERS + BAD_ROWS), *STATE)
    run("rebuild", "start", "history.jsonl", *STATE, "--word-classes", "nouns-verbs")
    set_webhook(store, "default", "http://127.0.0.1:1/never-called")  # no server runs, so nothing is sent
    send_live([PLANTED | {"version": 5}])
    send_live([{"id": "untagged", "text": "why is my loaf so dense"}])
    with Deployment(Path("s")).open(PIPELINE) as runtime:
        runtime.send(ANSWERS, [Answer(site="default", id="planted", snippet=Snippet(text="zqbodi"))])
    review = {"tag": "zqtag", "problem": "doubtful", "state": "dismissed"}
    store.write(records={("default", REVIEWS): {"planted": json.dumps([review]).encode()}})
    assert words_under("s") == words_under("rejects.jsonl") == words_under("rejects-2.jsonl") == WORDS
    assert b"zqtag" in store.get("default", OUTBOX, ["result/untagged"])[0]


def erase(*selection):
    return figures("erase", *selection, "--yes", *STATE)


def entry(store, post_id="planted"):
    return store.entries(ModelId("default"), [post_id])[post_id]


@pytest.mark.parametrize("kind", SELECTIONS)
def test_no_word_is_left_and_the_model_is_one_that_never_had_the_post(planted, store, kind):
    run("review", "dismiss", "untagged", "zqtag", "missing", *STATE)
    assert erase(*SELECTIONS[kind]) == {"erased": 32 if kind == "all" else 1}
    assert words_under("s", "rejects.jsonl", "rejects-2.jsonl") == set()
    assert status()["fingerprint"] == clean_build([] if kind == "all" else OTHERS)
    assert [post["id"] for post in read_feed(store, "default")][:1] == ["untagged"] * (kind != "all")
    assert store.count("default", OUTBOX) == len(Path("rejects.jsonl").read_bytes().splitlines()) == (kind != "all")
    assert erase(*SELECTIONS[kind]) == {"erased": 0}


def test_only_a_deliberate_write_brings_a_post_back(planted, store, no_grace):
    run("export", "before.gz", *STATE)
    erase("--post", "planted")
    old_file = write("old.jsonl", [PLANTED | {"version": 6}, *OTHERS])
    assert figures("replay", old_file, *STATE)["passed_over"] == 1
    send_live([PLANTED | {"version": 5}])
    send_live([{"id": "planted", "deleted": True}])
    run("rebuild", "drop", *STATE)
    run("rebuild", "start", write("untagged.jsonl", [PLANTED | {"tags": None}]), *STATE)
    run("rebuild", "start", old_file, *STATE)
    run("rebuild", "switch", *STATE)
    run("rebuild", "drop", *STATE)
    run("import", "before.gz", "--replace", *STATE)
    assert (status()["posts"], words_under("s")) == (30, set())

    send_live([PLANTED | {"version": 6}])
    assert status()["posts"] == 31
    erase("--post", "planted")
    assert figures("replay", old_file, "--overwrite", *STATE)["posts"] == 31


def test_an_erasure_survives_an_export(planted):
    erase("--author", "zqwriter")
    run("export", "after.gz", *STATE)
    run("import", "after.gz", "--state", "moved")
    assert figures("replay", write("old.jsonl", [PLANTED | {"version": 9}]), "--state", "moved")["posts"] == 30


def test_erasing_a_site_keeps_its_keys_and_other_sites_and_lets_it_start_again(planted, store):
    create_key(store, "default", "secret", ())
    run("configure", "--miss-cost", "3", *STATE)
    other = "--site", "other", *STATE
    Path("rejects.jsonl").unlink()
    run("replay", "history.jsonl", *other)
    keys, webhook = read_keys(store, "default"), site_webhook(store, "default")
    erase("--all")
    assert (read_keys(store, "default"), site_webhook(store, "default")) == (keys, webhook)
    assert store.document("default", "policy") is None
    assert b"planted" not in Path("s/tagstream.db").read_bytes()
    assert (status(site="other")["posts"], words_under("rejects.jsonl")) == (30, WORDS)
    assert figures("replay", write("again.jsonl", [*OTHERS, PLANTED]), *STATE)["posts"] == 31


def test_it_asks_first_and_refuses_without_a_terminal(store):
    send_live([PLANTED])
    with pytest.raises(InvalidInput, match="pass --yes"):
        run("erase", "--all", *STATE, input="y\n")
    for answer, posts_left in (b"\n", 1), (b"y\n", 0):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        asked = subprocess.run([TAGSTREAM, "erase", "--all", *STATE], stdin=terminal, capture_output=True, check=False)
        os.close(keyboard), os.close(terminal)
        assert b"This would erase 1 post of site default" in asked.stderr
        assert b"planted  why is my zqtitl" in asked.stderr
        assert store.size(ModelId("default")).posts == asked.returncode == posts_left


@pytest.mark.parametrize("request_", [{}, {"post": ""}, {"author": " "}, {"post": 1, "all": True}, {"all": "no"}])
def test_an_unclear_request_erases_nothing(request_):
    with Site(state="s") as site:
        site.learn([PLANTED])
        with pytest.raises(InvalidPost):
            site.erase(**request_)
        assert site.erase(author="zqwriter") == {"erased": 1}


def test_a_running_server_shows_no_word_afterwards(served):
    site = served.site().teach()
    fields = {name: value for name, value in PLANTED.items() if name != "id"}

    def shown():
        asked = site("POST", "/suggest", json={"text": PLANTED["text"]})
        views = [site("GET", path) for path in ("/dashboard", "/posts/planted", "/tags", "/posts/planted/suggestions")]
        return words_in(*(answer.content for answer in (asked, *views)))

    site.put("planted", **fields)
    eventually(lambda: b"zqtitl" in site("GET", "/dashboard").content)
    assert words_under(served.state) == WORDS
    assert shown() >= WORDS - {"zqbodi"}
    assert refusal(site("POST", "/erasures", json={"all": True, "autor": "ann"})) == (422, "autor")
    assert refusal(site("POST", "/erasures", json={"all": True, "author": None})) == (422, "body")
    assert site("POST", "/erasures", json={"post": "planted"}).json() == {"erased": 1}
    assert shown() == words_under(served.state) == set()

    site.put("planted", **fields)  # and now from another process, before the feed is written
    assert json.loads(served.run("erase", "--all", "--yes", "--json", "--site", site.name)) == {"erased": 4}
    site.put("later", "a knife", ["knives"])
    eventually(lambda: b"a knife" in site("GET", "/dashboard").content)
    assert shown() == words_under(served.state) == set()


def test_a_publishable_key_cannot_erase(locked):
    origin = {"Origin": "https://example.org"}
    site = locked.site("erasing", locked.make_key("erasing", origin["Origin"]))
    assert refusal(site("POST", "/erasures", origin, json={"all": True})) == (403, "Authorization")


def test_another_process_does_not_write_to_the_feed_what_it_saw_before_an_erasure(store):
    (feed := FeedWriter("default")).add([Result(event=post("planted", PLANTED["text"]))], time=1.0)
    with Site(state="s") as site:
        site.erase(all=True)
    store.transact(feed.write)
    assert words_under("s") == set()


def test_a_purge_leaves_no_copy_of_a_row_that_moved_between_pages(store):
    rng, model = random.Random(1), ModelId("default")
    for _ in range(30):
        numbers = rng.sample(range(600), 100)
        store.write(entries={model: [Entry(id=str(n), terms=f"zqtitl {n}" * rng.randrange(1, 30)) for n in numbers]})
    with closing(sqlite3.connect("s/tagstream.db")) as db, db:  # as by a library that leaves deleted rows
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("DELETE FROM ledger")
    store.drop(model)
    assert words_under("s") == {"zqtitl"}
    assert (store.purge(), words_under("s")) == ([], set())


def test_a_purge_fails_while_a_reader_keeps_old_pages(store):
    with closing(sqlite3.connect("s/tagstream.db")) as reader, closing(SqliteStore(Path("s"), timeout=0.1)) as hasty:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM ledger").fetchall()
        with pytest.raises(Unavailable, match="erase again"):
            hasty.purge()
