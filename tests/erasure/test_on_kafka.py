"""Erasing from Redis, its files and the dead letters, with the real services."""

import math
from contextlib import closing
from dataclasses import replace

import pytest
import redis

from deploy.local import RedisServer
from tagstream.errors import InvalidSetting
from tagstream.events import event_from_json
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Event
from tagstream.stores.redis import RedisStore
from tagstream.stores.redis_connection import USER_RULE
from tagstream_services.pipeline import PIPELINE, PUBLISHER
from tagstream_services.runtime.kafka import runtime
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.dead_letters import read_dead_letters
from tagstream_services.runtime.kafka.waiting import wait_for_sink
from tests.erasure.planted import OTHERS, PLANTED, WORDS, words_under
from tests.kafka.pipeline import Pipeline, eventually, fresh_cluster, fresh_settings
from tests.replay.commands import clean_build, figures, run, status, write

PLAIN_FILES = {"rdbcompression": "no"}  # or a search could miss a word that is there


@pytest.fixture(scope="module")
def services(kafka, tmp_path_factory):
    pipeline = Pipeline(tmp_path_factory.mktemp("erasure"), fresh_settings(kafka))
    pipeline.redis.config |= PLAIN_FILES
    with pipeline:
        pipeline.start("tokenizer", "scorer", "decider", "learner", "publisher")
        yield pipeline


def send(services, site, rows):
    services.send(event_from_json(row, site) for row in rows)


def settle(services):
    services.drain()
    ends = {where.partition: span.stop for where, span in services.spans("suggestions").items()}
    wait_for_sink(services.store, PUBLISHER, ends, 60)


def test_an_erased_author_stays_out_through_delays_redelivery_a_rebuild_and_a_wipe(services, monkeypatch):
    site, store, model = ("--site", "forum", *services.options), services.store, ModelId("forum")
    send(services, "forum", [*OTHERS, PLANTED])
    too_long = [Event(site="forum", id=name, text=f"{name} " * 2000, author=name) for name in ("zqwriter", "ann")]
    services.write("posts", *(event.SerializeToString() for event in too_long))
    settle(services)
    with redis.Redis.from_url(services.redis.url) as client:
        client.save()
    folder, clean = services.redis.folder, clean_build(OTHERS)
    assert words_under(folder / "dump.rdb") == words_under(folder / "appendonlydir") == WORDS
    assert len(read_dead_letters(services.cluster)) == 2

    services["tokenizer"].stop()
    send(services, "forum", [PLANTED | {"version": 7}, PLANTED | {"id": "waiting"}])
    monkeypatch.setattr(runtime, "_STALLED_SECONDS", 0.2)
    erased = figures("erase", "--author", "zqwriter", "--yes", *site)
    assert (erased["erased"], words_under(folder), store.fingerprint(model)) == (2, set(), clean)
    (sentence,) = erased["remaining"]
    assert "on posts for ever; on tokens, candidates, suggestions, questions, answers for up to 8 days" in sentence
    assert [letter.value for letter in read_dead_letters(services.cluster)] == [too_long[1].SerializeToString()]

    services["tokenizer"].start()
    for record in services.records("tokens"):  # as after a crash before a commit
        services.producer.send_records([(record.topic, record.partition, record.key, record.value)])
    settle(services)
    assert "holds the same posts" in run("rebuild", "start", *site).stdout
    assert (words_under(folder), store.fingerprint(model)) == (set(), clean)

    copy = "--from-kafka", services.settings.servers, "--topic-prefix", services.settings.topic_prefix
    run("replay", *copy, "--from-site", "forum", "--state", "copy")
    assert (words_under("copy"), status("copy")["fingerprint"]) == (set(), clean)

    services.wipe_redis()
    ends = {where.partition: span.stop for where, span in services.spans("candidates").items()}
    eventually(lambda: {partition: position.offset for partition, position in services.positions().items()} == ends)
    assert store.fingerprint(model) == clean


def test_an_erased_site_can_be_replayed_again(services):
    site = "--site", "shop", *services.options
    rows = [row | {"version": 1} for row in [*OTHERS[:3], PLANTED]]
    send(services, "shop", rows)
    assert figures("erase", "--all", "--yes", *site)["erased"] == 4
    assert words_under(services.redis.folder) == set()
    assert figures("replay", write("again.jsonl", rows[:3]), *site)["posts"] == 3


def test_a_restricted_user_is_told_what_is_left_to_do(tmp_path):
    with RedisServer(tmp_path / "redis", config=PLAIN_FILES) as server, redis.Redis.from_url(server.url) as admin:
        admin.execute_command("ACL", "SETUSER", "tagstream", "on", ">secret", *USER_RULE.split())
        with closing(RedisStore(server.url.replace("//", "//tagstream:secret@"))) as store:
            for content in (b"zqtitl", None):
                store.write(records={("default", "results"): {"1": content}})
            append_only, snapshot = store.purge()
        assert ("BGREWRITEAOF" in append_only, "BGSAVE" in snapshot) == (True, True)
        assert words_under(server.folder) == {"zqtitl"}
        with closing(RedisStore(server.url)) as store:
            assert (store.purge(), words_under(server.folder)) == ([], set())
        assert not (server.folder / "dump.rdb").exists()


def test_the_retention_applies_to_existing_topics_and_can_be_undone(kafka):
    (cluster := fresh_cluster(kafka, partitions=1)).create_topics(30)
    defaults = cluster.longest_stays()
    assert list(defaults.values()) == ["for ever", "for up to 8 days", "for up to 31 days"]

    (limited := Cluster(replace(cluster.settings, retention_days=14), PIPELINE)).create_topics(30)
    middle = "tokens, candidates, suggestions, questions, answers"
    wanted = {"posts, dead-letters": "for up to 14 days", middle: "for up to 8 days"}
    eventually(lambda: cluster.longest_stays() == wanted)
    cluster.create_topics(30)  # a command without the setting changes nothing
    assert (cluster.longest_stays(), limited.unsafe_settings()) == (wanted, [])
    assert "the same --retention-days" in cluster.unsafe_settings()[0]

    Cluster(replace(cluster.settings, retention_days=math.inf), PIPELINE).create_topics(30)
    eventually(lambda: cluster.longest_stays() == defaults)
    for days in (0, -1, math.nan):
        with pytest.raises(InvalidSetting, match="at least 1 day"):
            replace(cluster.settings, retention_days=days)
