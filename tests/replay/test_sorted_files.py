"""A file that is sorted by tag is learned in a shuffled order."""

import json

import pytest

from tagstream.errors import InvalidInput
from tagstream_services.api import Site
from tagstream_services.operations.replay import Checkpoint
from tests.replay.commands import clean_build, figures, lines, posts, run, status, write

MIXED = [post | {"created_at": None} for post in posts(300)]
SORTED = sorted(MIXED, key=lambda post: post["tags"])


def test_a_sorted_file_is_shuffled_unless_its_order_is_to_be_kept():
    done = run("replay", write("p.jsonl", SORTED), "--state", "s", "--json")
    kept = run("replay", "p.jsonl", "--state", "kept", "--json", "--keep-order")
    assert ("p.jsonl is sorted by tag" in done.stderr, kept.stderr) == (True, "")
    shuffled, in_order = (json.loads(result.stdout) for result in (done, kept))
    assert (shuffled["shuffled"], in_order["shuffled"]) == (True, False)
    # In order, the tag that is used most so far is right for the whole first third.
    assert shuffled["curve"][0]["baseline"]["precision_at_1"] < 0.6 < in_order["curve"][0]["baseline"]["precision_at_1"]
    assert status()["fingerprint"] == status("kept")["fingerprint"]


def test_a_mixed_file_is_left_alone():
    assert not figures("replay", write("p.jsonl", MIXED), "--state", "s")["shuffled"]


def test_edits_deletions_and_bad_rows_have_their_usual_effect():
    changes = [{"id": "1", "deleted": True}, {"id": "2", "text": "edited", "tags": ["new"]}]
    done = figures("replay", write("p.jsonl", [*SORTED, "{not json", *changes]), "--state", "s")
    assert (done["shuffled"], done["rejected"], done["events"]) == (True, 1, 302)
    assert status()["fingerprint"] == clean_build(MIXED + changes)


@pytest.mark.parametrize(("flags", "resumes"), [((), True), (("--keep-order",), False)])
def test_an_interrupted_replay_resumes_only_in_the_same_order(monkeypatch, flags, resumes):
    def advance(checkpoint, events, advance=Checkpoint.advance):
        advance(checkpoint, events)
        if checkpoint.done >= 100:
            raise InvalidInput("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "advance", advance)
        with pytest.raises(InvalidInput, match="interrupted"):
            run("replay", write("p.jsonl", SORTED), "--state", "s")
    again = figures("replay", "p.jsonl", "--state", "s", *flags)
    assert (again["resumed_after"] >= 100, again["resumed_after"] + again["events"]) == (resumes, 300)
    assert status()["fingerprint"] == clean_build(MIXED)


def test_a_strict_replay_learns_the_rows_before_the_bad_one_and_a_later_one_misses_none():
    with pytest.raises(InvalidInput, match="line 251"):
        run("replay", write("p.jsonl", [*SORTED[:250], "{not json", *SORTED[250:]]), "--state", "s", "--strict")
    assert status()["posts"] == 250
    run("replay", "p.jsonl", "--state", "s")
    assert status()["fingerprint"] == clean_build(MIXED)


def test_a_sorted_pipe_gets_a_warning():
    assert "standard input was sorted by tag" in run("replay", "-", "--state", "s", input=lines(SORTED)).stderr


def test_a_rebuild_shuffles_too():
    run("replay", write("mixed.jsonl", MIXED), "--state", "s")
    done = run("rebuild", "start", write("p.jsonl", SORTED), "--state", "s")
    assert ("is sorted by tag" in done.stderr, "It holds the same posts" in done.stdout) == (True, True)


def test_python_shuffles_a_sorted_list_as_the_command_does_a_file():
    def offered(state, **options):
        with Site(state=state) as site:
            if options:
                site.learn(SORTED, **options)
            return site.suggest("a dense espresso").confidences

    run("replay", write("p.jsonl", SORTED), "--state", "s")
    assert offered("s") == pytest.approx(offered("list", keep_order=False), abs=1e-4)
    assert offered("s") != pytest.approx(offered("kept", keep_order=True), abs=1e-4)
