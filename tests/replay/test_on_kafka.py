"""With the real services, and `tagstream serve` before them."""

import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count

import httpx
import pytest
import redis

from deploy.local import free_port
from deploy.local.services import TAGSTREAM
from tagstream.errors import InvalidInput
from tagstream_services.kafka import clients
from tagstream_services.kafka.history import await_services
from tagstream_services.models import serving
from tests.kafka.pipeline import eventually, pipeline, post  # noqa: F401
from tests.replay.commands import TOPICS, clean_build, figures, posts, run, status

NOUNS = "--word-classes", "nouns-verbs"


@pytest.fixture
def place(pipeline):  # noqa: F811
    settings = pipeline.settings
    return "--kafka", settings.servers, "--redis", pipeline.redis.url, "--topic-prefix", settings.topic_prefix


@pytest.fixture
def gateway(place):
    port = free_port()
    with (
        subprocess.Popen([TAGSTREAM, "serve", "--port", str(port), *place]) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as client,
    ):

        def ready():
            with suppress(httpx.TransportError):
                return client.get("/readyz").is_success

        try:
            eventually(ready, 120)
            yield client
        finally:
            process.terminate()


@contextmanager
def traffic(gateway, sent):
    """New posts, edits and deletions of old ones, and questions, without a pause. Counts the answers."""
    answers, stopped = Counter(), threading.Event()

    def work():
        for n in count():
            if stopped.wait(0.005):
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


def test_a_rebuild_under_live_traffic_fails_no_request_and_equals_a_clean_build(pipeline, place, gateway):  # noqa: F811
    sent, site = posts(600), ("--site", "live", *place)
    pipeline.send(post(row["id"], row["text"], row["tags"], site="live") for row in sent)
    eventually(lambda: pipeline.store.size("live").posts == 600)
    eventually(lambda: gateway.post("/v1/sites/live/suggest", json={"text": "blade"}).json().get("suggestions"))
    with traffic(gateway, sent) as answers:
        assert "holds the same posts" in run("rebuild", "start", *NOUNS, *site).stdout
        assert figures("rebuild", "compare", "--seconds", 1, *site)["tested"] > 0
        for _ in range(3):  # there, back, and there again
            run("rebuild", "switch", *site)
            time.sleep(0.4)
        run("rebuild", "drop", *site)
        time.sleep(0.4)
    assert answers.keys() == {202, (200, "knives")}
    assert gateway.get("/readyz").is_success
    expected = clean_build(sent, *NOUNS)
    await_services(pipeline.settings)
    assert figures("status", *site)["fingerprint"] == expected
    assert gateway.get("/v1/sites/live").json()["posts"] == status("clean")["posts"]
    assert pipeline.store.size("live").posts == 0
    assert [name for name in pipeline.store.sites() if "#" in name] == [serving(pipeline.store, "live")]
    assert not pipeline.records("dead-letters")

    with redis.Redis.from_url(pipeline.redis.url) as client:
        client.flushall()
    eventually(
        lambda: pipeline.store.positions() == {p.partition: s.stop for p, s in pipeline.spans("candidates").items()}
    )
    restored = figures("status", *site)
    assert (restored["fingerprint"], restored["word_classes"]) == (expected, NOUNS[1])


def groups(settings):
    with clients.admin(settings) as admin:
        return {group["group_id"] for group in admin.list_groups()}


def test_a_stretch_of_kafkas_past_is_replayed_elsewhere_by_no_group(pipeline, place):  # noqa: F811
    times = []
    for first in (0, 10, 20):
        times.append(datetime.now(UTC).isoformat(timespec="milliseconds"))
        for site in ("past", "bystander"):
            pipeline.send(post(row["id"], row["text"], row["tags"], site=site) for row in posts(10, first))
        time.sleep(0.01)
    settings, before = pipeline.settings, groups(pipeline.settings)
    source = "--from-kafka", settings.servers, "--topic-prefix", settings.topic_prefix, "--from-site", "past"
    stretch = *source, "--since", times[1], "--until", times[2]
    assert figures("replay", *stretch, "--state", "s")["events"] == 10
    run("replay", *stretch, "--site", "copy", "--speed", "1000", *place)
    expected = clean_build(posts(10, 10))
    assert (status()["fingerprint"], pipeline.store.fingerprint("copy")) == (expected, expected)
    assert figures("replay", *source, "--since", "2099", "--state", "s")["events"] == 0
    assert groups(settings) <= before
    with pytest.raises(InvalidInput, match="its own past"):
        run("replay", *source, "--site", "past", *place)
    with pytest.raises(InvalidInput, match=r"no topic typo\.posts"):
        run("replay", "--from-kafka", settings.servers, "--topic-prefix", "typo", "--state", "s")
