"""With the real services, and `tagstream serve` before them."""

import threading
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count

import pytest

from tagstream.errors import InvalidInput
from tagstream.ledger import ModelId
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.sites.models import serving_model
from tests.gateway.served import Served
from tests.kafka.pipeline import eventually, pipeline, post  # noqa: F401
from tests.replay.commands import TOPICS, clean_build, figures, posts, run, status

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
