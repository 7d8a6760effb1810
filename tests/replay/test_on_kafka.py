"""With the real services, and `tagstream serve` before them."""

import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count

import pytest

from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Event
from tagstream_services.operations.status import site_status
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.sites.models import serving_model
from tests.gateway.served import Served
from tests.kafka.pipeline import eventually, pipeline, post  # noqa: F401
from tests.replay.commands import TOPICS, clean_build, figures, kill_import, posts, run, status, write

NOUNS = "--word-classes", "nouns-verbs"
SUCCESSES = {202, (200, "knives")}


@pytest.fixture
def gateway(pipeline, tmp_path):  # noqa: F811
    with Served(tmp_path / "gateway", place=pipeline.options) as served:
        yield served.http


@contextmanager
def traffic(gateway, sent):
    """New posts, edits and deletions of old ones, and suggest requests, without a pause. Counts the answers."""
    answers, stopped = Counter(), threading.Event()

    def work():
        for n in count():
            if stopped.is_set():
                return
            row = posts(1, 1000 + n)[0]
            row = [row, row | {"id": str(n // 3 % 100)}, {"id": str(n // 3 * 7 % 100), "deleted": True}][n % 3]
            path = f"/v1/sites/live/posts/{row['id']}"
            answers[(gateway.delete(path) if "deleted" in row else gateway.put(path, json=row)).status_code] += 1
            sent.append(row)
            asked = gateway.post("/v1/sites/live/suggest", json={"text": TOPICS["knives"]})
            answers[asked.status_code, asked.json()["suggestions"][0]["tag"]] += 1

    def guarded():
        try:
            work()
        except Exception as error:
            answers[repr(error)] += 1

    thread = threading.Thread(target=guarded)
    thread.start()
    try:
        yield answers
    finally:
        stopped.set()
        thread.join()


def test_a_rebuild_under_live_traffic_fails_no_request_and_equals_a_clean_build(pipeline, gateway):  # noqa: F811
    sent, site = posts(600), ("--site", "live", *pipeline.options)
    pipeline.send(post(row["id"], row["text"], row["tags"], site="live") for row in sent)
    eventually(lambda: pipeline.store.size(ModelId("live")).posts == 600)
    eventually(lambda: gateway.post("/v1/sites/live/suggest", json={"text": "blade"}).json().get("suggestions"))

    def wait_for_traffic():
        enough = len(sent) + 20
        eventually(lambda: len(sent) >= enough or not answers.keys() <= SUCCESSES)
        pipeline.cluster.wait_until_handled()

    with traffic(gateway, sent) as answers:
        assert "holds the same posts" in run("rebuild", "start", *NOUNS, *site).stdout
        assert figures("rebuild", "compare", "--seconds", 1, *site)["tested"] > 0
        for _ in range(3):  # there, back, and there again
            run("rebuild", "switch", *site)
            wait_for_traffic()
        run("rebuild", "drop", *site)
        wait_for_traffic()
    assert answers.keys() == SUCCESSES
    assert gateway.get("/readyz").is_success
    expected = clean_build(sent, *NOUNS)
    pipeline.cluster.wait_until_handled()
    assert figures("status", *site)["fingerprint"] == expected
    assert gateway.get("/v1/sites/live").json()["posts"] == status("clean")["posts"]
    assert pipeline.store.size(ModelId("live")).posts == 0
    assert [model for model in pipeline.store.models() if model.suffix] == [serving_model(pipeline.store, "live")]
    assert not pipeline.records("dead-letters")

    pipeline.wipe_redis()
    ends = {where.partition: Position(span.stop) for where, span in pipeline.spans("candidates").items()}
    eventually(lambda: pipeline.positions() == ends)
    restored = figures("status", *site)
    assert (restored["fingerprint"], restored["word_classes"]) == (expected, NOUNS[1])


@contextmanager
def frozen(instance):
    instance.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        instance.process.send_signal(signal.SIGCONT)


def length(pipeline, topic):  # noqa: F811
    return sum(span.stop for span in pipeline.spans(topic).values())


def fingerprint(pipeline, site):  # noqa: F811
    return site_status(pipeline.store, site)["fingerprint"]


def test_history_undoes_no_live_change_there_or_in_a_rebuild_a_copy_or_after_a_wipe(pipeline):  # noqa: F811
    site, history, edit = ("--site", "kept", *pipeline.options), posts(4), posts(1, 2)[0] | {"text": "the freezer"}
    run("replay", write("p.jsonl", history), *site)
    with ThreadPoolExecutor() as pool, frozen(pipeline["learner"]):  # so the replay cannot know of the first change
        pipeline.send([Event(site="kept", id="0", deleted=True), post(2, edit["text"], edit["tags"], site="kept")])
        before, racing = length(pipeline, "posts"), pool.submit(figures, "replay", "p.jsonl", *site)
        eventually(lambda: length(pipeline, "posts") > before)
    expected = clean_build([history[1], edit, history[3]])
    assert (racing.result()["passed_over"], fingerprint(pipeline, "kept")) == (2, expected)

    source = "--from-kafka", pipeline.settings.servers, "--topic-prefix", pipeline.settings.topic_prefix
    run("replay", *source, "--from-site", "kept", "--state", "s")
    assert status()["fingerprint"] == expected
    assert "holds the same posts" in run("rebuild", "start", *site).stdout
    run("rebuild", "switch", *site)
    assert figures("replay", "p.jsonl", *site)["passed_over"] == 2
    pipeline.expire("candidates")
    pipeline.wipe_redis()
    ends = {where.partition: Position(span.stop) for where, span in pipeline.spans("candidates").items()}
    eventually(lambda: pipeline.positions() == ends)
    assert fingerprint(pipeline, "kept") == expected
    run("replay", "p.jsonl", "--overwrite", *site)
    assert site_status(pipeline.store, "kept")["posts"] == 4


@pytest.mark.parametrize(("service", "topic"), [("scorer", "tokens"), ("learner", "candidates")])
def test_posts_on_a_topic_get_the_language_that_their_new_site_is_set_to(pipeline, service, topic):  # noqa: F811
    rows = [{"id": str(n), "text": "Häuser", "tags": ["Haus"]} for n in range(8)]

    def send(some):
        before = length(pipeline, topic)
        pipeline.send(post(row["id"], row["text"], row["tags"], site=service) for row in some)
        eventually(lambda: length(pipeline, topic) == before + len(some))

    with frozen(pipeline[service]):
        send(rows[:4])
        run("configure", "--language", "de", "--site", service, *pipeline.options)
        send(rows[4:])
    eventually(lambda: pipeline.store.size(ModelId(service)).posts == 8)
    assert fingerprint(pipeline, service) == clean_build(rows, "--language", "de")


def test_a_killed_import_keeps_the_posts_that_come_before_it_is_finished(pipeline):  # noqa: F811
    run("replay", write("p.jsonl", posts(30)), "--state", "s", *NOUNS)
    run("export", "x.gz", "--state", "s")
    kill_import(*(command := ("x.gz", "--site", "moved", *pipeline.options)))
    meanwhile = [posts(1, 20)[0] | {"text": "the freezer"}, *posts(1, 30)]
    pipeline.send(post(row["id"], row["text"], row["tags"], site="moved") for row in meanwhile)
    eventually(lambda: pipeline.store.size(ModelId("moved")).posts == 2)
    assert "none of it is served" in site_status(pipeline.store, "moved")["unfinished_import"]
    run("import", *command)
    assert fingerprint(pipeline, "moved") == clean_build(posts(30) + meanwhile, *NOUNS)


def next_millisecond():
    """A time that is later than any record's so far, and no later than the next record's."""

    def now():
        return datetime.now(UTC).isoformat(timespec="milliseconds")

    last = now()
    return eventually(lambda: (later := now()) > last and later)


def groups(settings):
    """Without those of the other tests on this broker: their services', and the one of test_local.py."""
    with clients.admin(settings, 30) as admin:
        names = {group["group_id"] for group in admin.list_groups()}
    others = ("check", *(f".{service.name}" for service in PIPELINE.services))
    return {name for name in names if name.startswith(settings.topic_prefix) or not name.endswith(others)}


def test_a_stretch_of_kafkas_past_is_replayed_elsewhere_by_no_group(pipeline):  # noqa: F811
    times = []
    for first in (0, 10, 20):
        times.append(next_millisecond())
        for site in ("past", "bystander"):
            pipeline.send(post(row["id"], row["text"], row["tags"], site=site) for row in posts(10, first))
    settings, before = pipeline.settings, groups(pipeline.settings)
    source = "--from-kafka", settings.servers, "--topic-prefix", settings.topic_prefix, "--from-site", "past"
    stretch = *source, "--since", times[1], "--until", times[2]
    assert figures("replay", *stretch, "--state", "s")["events"] == 10
    run("replay", *stretch, "--site", "copy", "--speed", "1000", *pipeline.options)
    expected = clean_build(posts(10, 10))
    assert (status()["fingerprint"], pipeline.store.fingerprint(ModelId("copy"))) == (expected, expected)
    assert figures("replay", *source, "--since", "2099", "--state", "s")["events"] == 0
    assert groups(settings) <= before
    with pytest.raises(InvalidInput, match="its own past"):
        run("replay", *source, "--site", "past", *pipeline.options)
    with pytest.raises(InvalidInput, match=r"no topic typo\.posts"):
        run("replay", "--from-kafka", settings.servers, "--topic-prefix", "typo", "--state", "s")
