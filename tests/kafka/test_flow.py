"""Good and bad records on their way through the runtime."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tagstream.errors import InvalidInput, InvalidPost, InvalidSetting, Unavailable
from tagstream.events import MAX_EVENT_BYTES
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Arrival, DeadLetter, Event, Result
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.dead_letters import read_dead_letters, resend_dead_letters
from tagstream_services.runtime.kafka.replay import BATCHES_IN_FLIGHT
from tests.kafka.pipeline import eventually, fresh_cluster, lags, post, replay


def test_a_result_keeps_its_events_key_partition_and_arrival(toys):
    events = [post(n, site="flow", arrival=Arrival(time_ms=1, offset=99)) for n in range(40)]
    with ThreadPoolExecutor(8) as threads:
        locations = [location for [location] in threads.map(lambda event: toys.send([event]), events)]
    toys.drain()
    times = {(record.partition, record.offset): record.timestamp for record in toys.records("posts")}
    answered = {record.key: record for record in toys.records("suggestions")}
    assert {location.partition for location in locations} == {0, 1}
    for event, location in zip(events, locations, strict=True):
        record = answered[f"flow/{event.id}".encode()]
        assert record.partition == location.partition
        assert Result.FromString(record.value).event.arrival == Arrival(time_ms=times[location], **location._asdict())
    assert toys.store.size(ModelId("flow")).posts == 40
    assert toys["decider"].metric("tagstream_messages_total") >= 40
    assert toys["decider"].metric("tagstream_latency_seconds_count") >= 40


def test_bad_records_are_set_aside_and_the_stream_goes_on(toys):
    earlier = read_dead_letters(toys.cluster)
    bad = {
        b"\xff\xffjunk": "not a protobuf tagstream.v1.Event",
        b"": "id is missing",
        None: "no value",
        b"x" * (MAX_EVENT_BYTES + 1): f"the limit is {MAX_EVENT_BYTES}",
        post(1, "private words " * 400).SerializeToString(): "text has 5600 characters",
    }
    siteless = Event(id="siteless", text="fine").SerializeToString()
    toys.write("posts", *bad, siteless, compression_type="gzip", max_request_size=2 * MAX_EVENT_BYTES)
    toys.write("candidates", b"\xff")
    texts = {7: "poison", 30: "swollen"}
    toys.send(post(n, texts.get(n, "private words"), site="bad") for n in range(50))
    toys.drain()

    letters = read_dead_letters(toys.cluster)[len(earlier) :]
    at_intake = [letter for letter in letters if letter.service == "tokenizer"]
    for letter, (value, reason) in zip(at_intake, bad.items(), strict=True):
        assert (letter.topic, letter.key, letter.value) == (toys.settings.topic("posts"), b"raw", value or b"")
        assert reason in letter.reason
    assert sorted((letter.service, letter.key) for letter in letters if letter not in at_intake) == [
        ("decider", b"raw"),
        ("learner", b"raw"),
        ("scorer", b"bad/30"),
        ("scorer", b"bad/7"),
    ]
    assert sorted(int(result.event.id) for result in toys.results("bad")) == sorted(set(range(50)) - set(texts))
    assert toys.store.size(ModelId("bad")).posts == 48
    assert "siteless" in [result.event.id for result in toys.results("default")]
    assert {"7", "30"} <= {line["post"] for line in toys["scorer"].logged("dead letter")}
    assert not any("private" in instance.log.read_text() for instance in toys.instances)
    assert toys["tokenizer"].metric("tagstream_dead_letters_total") == len(bad)


def test_a_dead_letter_is_sent_back_to_where_it_came_from(toys):
    value = post(1, site="resent").SerializeToString()
    letter = DeadLetter(service="tokenizer", topic=toys.settings.topic("posts"), partition=1, value=value)
    too_large = DeadLetter(service="tokenizer", topic=letter.topic, value=bytes(2**20))
    assert resend_dead_letters(toys.cluster, [too_large, letter]) == 1
    eventually(lambda: toys.store.size(ModelId("resent")).posts == 1)
    with pytest.raises(InvalidInput, match="not one of ours"):
        resend_dead_letters(toys.cluster, [DeadLetter(topic="payments")])


def test_a_replay_is_in_order_and_never_far_ahead_of_the_learner(toys):
    ahead = []

    def events():
        for n in range(300):
            ahead.append(n - toys.store.size(ModelId("replay")).posts)
            yield post(n, site="replay")
        yield from (post(299, "edited", site="replay"), Event(site="replay", id="299", deleted=True))

    answered = [result.event for result in replay(toys.cluster, toys.store, "replay", events(), 25)]
    assert [event.id for event in answered] == [*map(str, range(300)), "299", "299"]
    assert (answered[-2].text, answered[-1].deleted) == ("edited", True)
    assert max(ahead) < 25 * BATCHES_IN_FLIGHT
    assert toys.store.size(ModelId("replay")).posts == 299


def test_a_replay_names_a_rejected_post(toys):
    with pytest.raises(InvalidPost, match="the scorer rejected post 'default/9': cannot be scored"):
        replay(toys.cluster, toys.store, "default", [post(9, "poison")], 5)


def test_a_replay_names_a_service_that_is_not_running(kafka, toys):
    cluster = fresh_cluster(kafka)
    assert set(lags(cluster).values()) == {0}
    assert read_dead_letters(cluster) == []
    cluster.create_topics(30)
    with pytest.raises(Unavailable, match="the tokenizer has made no progress"):
        replay(cluster, toys.store, "default", [post(1), post(2)], 5, patience=3)
    assert lags(cluster) == {"tokenizer": 2, "scorer": 0, "decider": 0, "learner": 0}


def test_topics_follow_an_existing_posts_topic(kafka):
    settings = (cluster := fresh_cluster(kafka)).settings
    with clients.admin(settings, 30) as admin:
        admin.create_topics({settings.topic("posts"): {"num_partitions": 3}}, wait_for_metadata=True)
        assert Cluster(replace(settings, partitions=1), PIPELINE).create_topics(30) == 3
        assert "message.timestamp.type=CreateTime: set it to LogAppendTime" in "\n".join(cluster.unsafe_settings())
        admin.create_partitions({settings.topic("posts"): 4})
        eventually(lambda: cluster.partition_counts(admin)["posts"] == 4)
    with pytest.raises(InvalidSetting, match="tokens has 3 partitions"):
        cluster.create_topics()


def test_our_own_posts_topic_needs_no_warning(toys):
    assert toys.cluster.unsafe_settings() == []
    assert not toys["tokenizer"].logged("set it to")
