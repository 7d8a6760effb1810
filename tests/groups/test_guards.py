"""The checks around a move, on a real Redis. Kafka's answers are given by each test."""

from contextlib import closing
from unittest import mock

import pytest
from kafka import TopicPartition

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.events import now_ms
from tagstream.ledger import ModelId, entry_for
from tagstream.messages_pb2 import DeadLetter
from tagstream.stores.redis import RedisStore
from tagstream_services.operations import moves
from tagstream_services.runtime.kafka import backed_up_store, dead_letters
from tagstream_services.runtime.kafka import runtime as kafka_runtime
from tagstream_services.runtime.kafka.cluster import Cluster, Progress
from tests.groups.layout import Layout
from tests.groups.test_moves import COPY, DROP, learn
from tests.kafka.pipeline import post

AT = "--site", "cooking"


@pytest.fixture
def layout(tmp_path, redis_url, monkeypatch):
    answers = {"create_topics": 1, "progress": {}, "wait_until_handled": None, "spans": {}, "longest_stays": {}}
    for method, answer in answers.items():
        monkeypatch.setattr(Cluster, method, mock.Mock(return_value=answer))
    monkeypatch.setattr(backed_up_store, "read_copies", lambda _: None)
    monkeypatch.setattr(kafka_runtime, "Producer", mock.Mock())
    monkeypatch.setattr(kafka_runtime.KafkaRuntime, "send_erasures", mock.Mock())
    monkeypatch.setattr(RedisStore, "wait_until_durable", lambda _: None)
    monkeypatch.setattr(RedisStore, "purge", lambda _: [])
    groups = {name: {"topic_prefix": name, "redis": f"{redis_url[:-1]}{n}"} for n, name in enumerate("ab")}
    (layout := Layout(tmp_path, "127.0.0.1:1", groups)).put("cooking", "a")
    learn_in(layout, "a", 1)
    with closing(RedisStore(groups["a"]["redis"])) as store:  # and one as it comes from Kafka
        live = post(9, arrival={"time_ms": now_ms(), "partition": 1, "offset": 7})
        store.write(entries={ModelId("cooking"): [entry_for(live, "bake")]})
    layout.run("keys", "create", *AT)
    layout.put("cooking", "a", moving_to="b")
    return layout


def learn_in(layout, group, post_id):
    with closing(RedisStore(layout.groups[group]["redis"])) as store:
        learn(store, post_id)


def interrupt_copy(layout):
    with mock.patch.object(moves, "_copy_records", side_effect=Unavailable("cut")), pytest.raises(Unavailable):
        layout.run(*COPY)


def test_two_addresses_of_one_database_are_not_two_copies(layout):
    layout.groups["b"]["redis"] = layout.groups["a"]["redis"].removesuffix("/0")
    layout.save()
    result = layout.invoke("groups", "check")
    assert (result.exit_code, "same Redis database" in result.stderr, "--force" in result.stderr) == (1, True, False)
    for command in (COPY, (*DROP, "b"), (*DROP, "b", "--force")):
        with pytest.raises(InvalidSetting, match="same Redis database"):
            layout.run(*command)
    assert "bread" in layout.run("tags", "list", *AT)


@pytest.mark.parametrize("copy", [interrupt_copy, lambda layout: layout.run(*COPY)], ids=["unfinished", "finished"])
@pytest.mark.parametrize(
    "change", [None, ("keys", "create"), ("tags", "block", "bread"), ("webhook", "set", "http://127.0.0.1/unused")]
)
def test_a_copy_is_spare_until_it_is_changed(layout, copy, change):
    copy(layout)
    assert layout.invoke("groups", "check").exit_code == 0
    layout.put("cooking", "b")
    layout.run(*change, *AT) if change else learn_in(layout, "b", 2)
    layout.put("cooking", "a")
    assert layout.invoke("groups", "check").exit_code == 1
    with pytest.raises(InvalidSetting, match="may lack"):
        layout.run(*DROP, "b")


def test_a_copy_waits_for_what_redis_has_lost(layout, monkeypatch):
    Cluster.progress.return_value = {"learner": Progress(done=5)}
    Cluster.spans.return_value = {TopicPartition("a.candidates", 0): range(5)}
    monkeypatch.setattr(moves, "PATIENCE_SECONDS", 0)
    with pytest.raises(Unavailable, match="the learner has made no progress"):
        layout.run(*COPY)


def test_a_post_that_the_old_group_set_aside_stops_the_drop(layout, monkeypatch):
    def letter(site, time_ms):
        return time_ms, DeadLetter(topic="a.posts", value=post(2, site=site).SerializeToString(), time_ms=time_ms)

    layout.run(*COPY)
    layout.put("cooking", "b")
    letters = [letter("cooking", 1), letter("physics", now_ms()), letter("cooking", now_ms() + 1)]
    monkeypatch.setattr(dead_letters, "_read", lambda *_: letters)
    with pytest.raises(InvalidSetting, match="dead-letters list --group a --since"):
        layout.run(*DROP, "a")
    letters.pop()
    layout.run(*DROP, "a")


def test_an_erasure_names_the_group_that_still_holds_the_site(layout):
    layout.run(*COPY)
    layout.put("cooking", "b")
    erase = "erase", "--post", "1", "--yes", *AT
    assert "group a holds a copy" in layout.invoke(*erase).stderr
    layout.run(*DROP, "a")
    assert "group a" not in layout.invoke(*erase).stderr


def test_a_moving_site_can_be_read(layout):
    reads = "tags rules", "tags proposals", "posts similar bake", "connector log", "review save", "review list", "audit"
    for command in (*reads, "keys list", "posts show 1"):
        layout.run(*command.split(), *AT)
    with pytest.raises(Unavailable, match="takes no changes"):
        layout.run("tags", "block", "bread", *AT)
