"""The real services, each started by `tagstream run`."""

import subprocess
import sys
from pathlib import Path

import redis

from tagstream.messages_pb2 import TextSettings
from tagstream_services.documents import choose_text_settings, text_settings
from tagstream_services.kafka import clients
from tagstream_services.kafka.replay import replay
from tests.kafka.pipeline import eventually, pipeline, post  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "kafka_client.py"
TOPICS = {"baking": "why is my sourdough loaf dense", "coffee": "grind for espresso", "knives": "sharpen a blade"}


def test_a_site_gets_suggestions_from_what_was_replayed(pipeline):  # noqa: F811
    posts = [post(f"{tag}{n}", text, [tag], site="cooking") for n in range(20) for tag, text in TOPICS.items()]
    batches = replay(posts, pipeline.settings, pipeline.store, lambda: 6)
    results = [result for batch in batches for result in batch]
    assert [result.event.id for result in results] == [event.id for event in posts]
    assert all(result.held_out for result in results)
    assert [result.suggestions[0].tag for result in results[-3:]] == list(TOPICS)
    assert pipeline.store.size("cooking").posts == 60

    place = [pipeline.settings.servers, "--topic-prefix", pipeline.settings.topic_prefix, "--site", "cooking"]
    printed = subprocess.check_output([sys.executable, EXAMPLE, *place, "My espresso is sour"], text=True)
    assert printed.split()[1] == "coffee"
    assert "tagstream_scorer_behind_writes{" in pipeline["scorer"].get("/metrics")[1]


def test_a_wiped_redis_gets_back_a_sites_sums_and_language(pipeline):  # noqa: F811
    store = pipeline.store
    choose_text_settings(store, "backen", TextSettings(language="de"))
    pipeline.send(post(n, "Warum gehen die Brötchen nicht auf", ["Hefe"], site="backen") for n in range(20))
    pipeline.drain()
    fingerprint = store.fingerprint("backen")
    for expired in ({}, pipeline.spans("candidates")):
        if expired:
            with clients.admin(pipeline.settings) as admin:
                admin.delete_records({partition: span.stop for partition, span in expired.items()})
        with redis.Redis.from_url(pipeline.redis.url) as client:
            client.flushall()
        eventually(lambda: store.size("backen").posts == 20)
        assert (store.fingerprint("backen"), text_settings(store, "backen").language) == (fingerprint, "de")
