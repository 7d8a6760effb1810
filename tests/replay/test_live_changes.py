"""History does not undo what a site has changed live."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from tagstream.stores.sqlite import SqliteStore
from tagstream_services.api import Site
from tagstream_services.publisher.outbox import OUTBOX
from tagstream_services.sites.results import latest_result
from tests.replay.commands import clean_build, figures, lines, posts, run, send_live, status, write

HISTORY = posts(8)
EDIT = HISTORY[3] | {"text": "the freezer"}
LIVE = [{"id": "1", "deleted": True}, {"id": "2", "deleted": True, "version": 7}, EDIT, HISTORY[4]]


@pytest.fixture(autouse=True)
def site():
    run("replay", write("p.jsonl", HISTORY), "--state", "s")
    send_live(LIVE)


def passed_over(rows, state="s"):
    return figures("replay", write("again.jsonl", rows), "--state", state)["passed_over"]


def test_a_replay_says_what_it_passed_over_and_how_to_apply_it():
    before, again = status(), run("replay", "p.jsonl", "--state", "s", "--json")
    assert status() == before
    assert "3 posts that were changed live, such as '1'. --overwrite" in again.stderr
    assert json.loads(again.stdout).items() >= {"events": 8, "passed_over": 3, "tested": 0}.items()
    assert figures("replay", "p.jsonl", "--state", "s", "--overwrite")["passed_over"] == 0
    assert status()["fingerprint"] == clean_build(HISTORY)


def test_python_does_the_same():
    with Site(state="s") as site:
        assert (site.learn(HISTORY)["passed_over"], site.status()["posts"]) == (3, 6)
        assert (site.learn(HISTORY, overwrite=True)["passed_over"], site.status()["posts"]) == (0, 8)


def test_a_changed_file_updates_what_only_a_replay_wrote_and_no_post_that_was_sent_again_live():
    changed = [row | {"tags": ["new"]} for row in HISTORY[4:]]
    assert passed_over(changed) == 1
    expected = [HISTORY[0], EDIT, HISTORY[4], *changed[1:]]
    assert status()["fingerprint"] == clean_build(expected)


@pytest.mark.parametrize(
    ("rows", "count", "posts_after"),
    [
        ([HISTORY[3], HISTORY[3]], 1, 6),
        ([HISTORY[3], EDIT], 0, 6),
        ([EDIT, HISTORY[3]], 1, 6),
        ([{"id": "3", "deleted": True}], 1, 6),
        ([HISTORY[1], {"id": "1", "deleted": True}], 0, 6),
        ([HISTORY[2] | {"version": 6}], 0, 6),
        ([HISTORY[2] | {"version": 7}], 1, 6),
        ([HISTORY[2], HISTORY[2] | {"version": 8}], 0, 7),
    ],
)
def test_only_a_post_that_would_have_ended_otherwise_is_counted(rows, count, posts_after):
    assert (passed_over(rows), status()["posts"]) == (count, posts_after)


def test_a_pipe_of_nothing_but_such_rows_ends():
    said = run("replay", "-", "--state", "s", "--json", input=lines([HISTORY[1]] * 2000)).stdout
    assert json.loads(said).items() >= {"events": 2000, "passed_over": 1}.items()


def test_a_deleted_post_gets_no_result_and_no_push():
    run("webhook", "set", "http://127.0.0.1:9/never-sent", "--replays", "--state", "s")
    run("replay", write("again.jsonl", [*HISTORY[:3], {"id": "1", "text": "untagged"}]), "--state", "s")
    with closing(SqliteStore(Path("s"))) as store:
        assert [bool(latest_result(store, "default", post)) for post in "012"] == [True, False, False]
        assert store.count("default", OUTBOX) == 1


def test_an_export_remembers_what_was_live():
    run("export", "x.gz", "--state", "s")
    run("import", "x.gz", "--state", "t")
    assert (passed_over(HISTORY, "t"), status("t")) == (3, status("s"))


@pytest.mark.parametrize("rows", [[*HISTORY, EDIT], [EDIT, *HISTORY]], ids=["in order", "edit first"])
def test_so_does_a_model_that_was_rebuilt_from_a_file(rows):
    run("rebuild", "start", write("all.jsonl", rows), "--word-classes", "all", "--state", "s")
    run("rebuild", "switch", "--state", "s")
    assert passed_over([row | {"tags": ["new"]} for row in HISTORY]) == 4
