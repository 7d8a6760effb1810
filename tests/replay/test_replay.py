import json
import os
import signal
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from deploy.local.services import TAGSTREAM
from tagstream.errors import InvalidInput, Unavailable
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Event
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.operations.replay import paced, replay_stream
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.deployment import Deployment
from tests.kafka.pipeline import eventually, post
from tests.replay.commands import clean_build, figures, lines, posts, run, status, write


def learned():
    with suppress(InvalidInput, Unavailable), closing(SqliteStore(Path("s"), create=False)) as store:
        return store.size(ModelId("default")).posts
    return 0


def test_since_is_included_and_until_is_not():
    rows = [*posts(30), {"id": "undated", "text": "no date", "tags": ["a"]}, {"id": "12", "deleted": True}]
    times = "--since", "2024-01-01 00:10", "--until", "2024-01-01T01:20+01:00"
    said = run("replay", write("p.jsonl", rows), "--state", "s", *times).stderr
    assert "Left out 20 events at other times and 1 without a date" in said
    assert status()["fingerprint"] == clean_build([row for row in posts(10, 10) if row["id"] != "12"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--since", "soon"), "--since: 'soon' is not a date"),
        (("--until", "01/02/2024"), "--date-order"),
        (("--since", "2025", "--until", "2024"), "earlier than"),
        (("--since", "2024"), "need dates"),
        (("--rejects", "."), "is a folder"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, message):
    with pytest.raises(InvalidInput, match=message):
        run("replay", write("p.jsonl", [{"id": 1, "text": "bread", "tags": ["a"]}]), "--state", "s", *flags)


@pytest.mark.parametrize(("dated", "warnings"), [(True, 0), (False, 1)])
def test_a_speed_without_dates_is_warned_of(dated, warnings):
    rows = [{"id": "0", "deleted": True}, *(row if dated else row | {"created_at": None} for row in posts(3))]
    said = run("replay", write("p.jsonl", rows), "--state", "s", "--speed", "1e9").stderr
    assert said.count("--speed needs dates") == said.count("--date-column") == warnings


def test_pace_follows_the_dates_and_does_not_drift():
    now, sent = [100.0], []
    events = [Event(created_at_ms=ms) for ms in (1000, 21_000, 0, 11_000, 61_000)]
    for _ in paced(events, 10, lambda: now[0], lambda seconds: now.__setitem__(0, now[0] + seconds)):
        sent.append(now[0] - 100)
        now[0] += 0.5  # the work
    assert sent == [0, 2, 2.5, 3, 6]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_replay_has_held_nothing_back_and_resumes(stop):
    rows = posts(300) + [row | {"created_at": "2030-01-01"} for row in posts(50, 300)]
    command = "replay", write("p.jsonl", rows), "--state", "s"
    with subprocess.Popen([TAGSTREAM, *command, "--speed", "1e6"], stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: learned() == 300, 120)  # the next post is three minutes away
        finally:
            process.send_signal(stop)
        said = process.stderr.read()
    again = run(*command, "--json")
    resumed = json.loads(again.stdout)
    if stop == signal.SIGINT:
        assert (process.returncode, said) == (130, "Stopped after 300 events. The same command resumes there.\n")
        assert resumed["resumed_after"] == 300
    assert f"Resuming after {resumed['resumed_after']} events" in again.stderr
    assert (resumed["resumed_after"] + resumed["events"], resumed["tested"]) == (350, 50)
    assert status()["fingerprint"] == clean_build(rows)


@pytest.mark.parametrize("change", ["none", "file", "window", "reading", "site"])
def test_only_the_same_replay_resumes(change):
    rows = [*posts(20), "{not json", *posts(5, 20)]
    with pytest.raises(InvalidInput, match="line 21"):
        run("replay", write("p.jsonl", rows), "--state", "s", "--strict")
    assert learned() == 20
    if change == "file":
        before = Path("p.jsonl").stat()
        Path("p.jsonl").write_text(lines(rows).replace("dense", "tense"))
        os.utime("p.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))
    flags = {"window": ("--since", "2020"), "reading": ("--encoding", "cp1252"), "site": ("--site", "other")}
    again = run("replay", "p.jsonl", "--state", "s", "--json", *flags.get(change, ()))
    assert json.loads(again.stdout)["events"] == (5 if change == "none" else 25)
    assert ("starting from the top" in again.stderr) == (change not in ("none", "site"))


def test_a_finished_replay_runs_again_and_counts_nothing_twice():
    run("replay", write("p.jsonl", posts(40)), "--state", "s")
    before, again = status(), figures("replay", "p.jsonl", "--state", "s")
    assert (again["resumed_after"], again["events"], again["tested"], status()) == (0, 40, 0, before)


def test_the_rows_before_a_fault_of_the_file_are_learned():
    rows = [*posts(1203), posts(1, 1203)[0] | {"created_at": "01/02/2024"}]
    with pytest.raises(InvalidInput, match=r"line 1204: .* --date-order"):
        run("replay", write("p.jsonl", rows), "--state", "s")
    assert learned() == 1203


def test_so_are_those_before_an_early_fault():
    Path("p.jsonl").write_bytes(lines(posts(200)).encode() + b"\n" * 2**17 + b"\xff")
    with pytest.raises(InvalidInput, match="not UTF-8"):
        run("replay", "p.jsonl", "--state", "s")
    assert learned() == 200


def test_a_pipe_that_stalls_holds_nothing_back():
    os.mkfifo("pipe")
    seen = []

    def feed():
        with Path("pipe").open("w") as pipe:
            for first, count in ((0, 1), (1, 202)):
                pipe.write(lines(posts(count, first)))
                pipe.flush()
                seen.append(eventually(lambda total=first + count: learned() == total))

    feeder = threading.Thread(target=feed)
    feeder.start()
    run("replay", "pipe", "--state", "s")
    feeder.join()
    assert seen == [True, True]


def test_a_failure_to_learn_ends_an_endless_source():
    def fail(_):
        raise Unavailable("the disk is full")

    with Deployment(Path("s")).open(PIPELINE) as runtime, pytest.raises(Unavailable, match="disk"):
        replay_stream(runtime, "default", iter(lambda: post(1), None), fail)


def test_rejects_replace_neither_the_input_nor_other_rejects():
    first = lines([*posts(3), "{first"])
    Path("rejects.jsonl").write_text(first)
    assert "rejects-2.jsonl" in run("replay", "rejects.jsonl", "--state", "s").stderr
    assert "rejects-3.jsonl" in run("replay", write("p.jsonl", [*posts(3), "{second"]), "--state", "s").stderr
    assert Path("rejects.jsonl").read_text() == first
    kept = [json.loads(Path(f"rejects-{n}.jsonl").read_text())["content"].strip() for n in (2, 3)]
    assert kept == ["{first", "{second"]
