"""The real services, each started by `tagstream run`."""

import subprocess
import sys
from pathlib import Path

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import TextSettings
from tagstream_services.sites.settings import configure_site, text_settings
from tests.kafka.pipeline import eventually, pipeline, post, replay  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "kafka_client.py"
TOPICS = {"baking": "why is my sourdough loaf dense", "coffee": "grind for espresso", "knives": "sharpen a blade"}


def test_a_site_gets_suggestions_from_what_was_replayed(pipeline):  # noqa: F811
    posts = [post(f"{tag}{n}", text, [tag], site="cooking") for n in range(20) for tag, text in TOPICS.items()]
    results = replay(pipeline.cluster, pipeline.store, "cooking", posts, 6)
    assert [result.event.id for result in results] == [event.id for event in posts]
    assert all(result.held_out for result in results)
    assert [result.suggestions[0].tag for result in results[-3:]] == list(TOPICS)
    assert pipeline.store.size(ModelId("cooking")).posts == 60

    options = [pipeline.settings.servers, "--topic-prefix", pipeline.settings.topic_prefix, "--site", "cooking"]
    printed = subprocess.check_output([sys.executable, EXAMPLE, *options, "My espresso is sour"], text=True)
    assert printed.split()[1] == "coffee"
    assert "tagstream_scorer_behind_writes{" in pipeline["scorer"].get("/metrics")[1]


def test_a_wiped_redis_gets_back_a_sites_sums_and_language(pipeline):  # noqa: F811
    store, model = pipeline.store, ModelId("backen")
    configure_site(store, "backen", TextSettings(language="de"))
    pipeline.send(post(n, "Warum gehen die Brötchen nicht auf", ["Hefe"], site="backen") for n in range(20))
    pipeline.drain()
    fingerprint = store.fingerprint(model)
    for expired in (False, True):
        if expired:
            pipeline.expire("candidates")
        pipeline.wipe_redis()
        eventually(lambda: store.size(model).posts == 20)
        assert (store.fingerprint(model), text_settings(store, model).language) == (fingerprint, "de")


def test_tags_that_differ_by_invisible_characters_are_one(pipeline):  # noqa: F811
    tags = ["bread\u200b", "\u200ebread", "br\u00adead"]
    pipeline.send(post(n, "Rye loaf", [tag, "\u200b"], site="rye") for n, tag in enumerate(tags))
    pipeline.drain()
    [result] = replay(pipeline.cluster, pipeline.store, "rye", [post("new", "Rye", ["bread"], site="rye")], 1)
    assert [suggestion.tag for suggestion in result.suggestions] == ["bread"]
    assert pipeline.store.size(ModelId("rye")).tags == 1
