"""Good and bad records on their way through the runtime."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tagstream.errors import InvalidInput, Unavailable
from tagstream.events import MAX_EVENT_BYTES
from tagstream.messages_pb2 import Arrival, DeadLetter, Event, Result
from tagstream_services.kafka import clients, dead_letters, topics
from tagstream_services.kafka.lag import lags
from tagstream_services.kafka.replay import BATCHES_IN_FLIGHT, replay
from tests.kafka.pipeline import eventually, fresh_settings, post


def test_a_result_keeps_its_events_key_partition_and_arrival(toys):
    events = [post(n, site="flow", arrival=Arrival(time_ms=1, offset=99)) for n in range(40)]
    with ThreadPoolExecutor(8) as threads:
        places = [place for [place] in threads.map(lambda event: toys.send([event]), events)]
    toys.drain()
    times = {(record.partition, record.offset): record.timestamp for record in toys.records("posts")}
    answered = {record.key: record for record in toys.records("suggestions")}
    assert {place.partition for place in places} == {0, 1}
    for event, place in zip(events, places, strict=True):
        record = answered[f"flow/{event.id}".encode()]
        assert record.partition == place.partition
        assert Result.FromString(record.value).event.arrival == Arrival(time_ms=times[place], **place._asdict())
    assert toys.store.size("flow").posts == 40
    assert toys["decider"].metric("tagstream_messages_total") >= 40
    assert toys["decider"].metric("tagstream_latency_seconds_count") >= 40


def test_bad_records_are_set_aside_and_the_stream_goes_on(toys):
    earlier = dead_letters.read(toys.settings)
    bad = {
        b"\xff\xffjunk": "not a protobuf tagstream.v1.Event",
        b"": "id is missing",
        None: "no value",
        b"x" * 1_040_000: f"the limit is {MAX_EVENT_BYTES}",
        post(1, "private words " * 400).SerializeToString(): "text has 5600 characters",
    }
    toys.write("posts", *bad, Event(id="siteless", text="fine").SerializeToString(), compression_type="gzip")
    toys.write("candidates", b"\xff")
    texts = {7: "poison", 30: "swollen"}
    toys.send(post(n, texts.get(n, "private words"), site="bad") for n in range(50))
    toys.drain()

    letters = dead_letters.read(toys.settings)[len(earlier) :]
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
    assert toys.store.size("bad").posts == 48
    assert "siteless" in [result.event.id for result in toys.results("default")]
    assert {"7", "30"} <= {line["post"] for line in toys["scorer"].logged("dead letter")}
    assert not any("private" in instance.log.read_text() for instance in toys.instances)
    assert toys["tokenizer"].metric("tagstream_dead_letters_total") == len(bad)


def test_a_dead_letter_is_sent_back_to_where_it_came_from(toys):
    value = post(1, site="resent").SerializeToString()
    letter = DeadLetter(service="tokenizer", topic=toys.settings.topic("posts"), partition=1, value=value)
    too_large = DeadLetter(service="tokenizer", topic=letter.topic, value=bytes(2**20))
    assert dead_letters.resend(toys.settings, [too_large, letter]) == 1
    eventually(lambda: toys.store.size("resent").posts == 1)
    with pytest.raises(InvalidInput, match="not one of ours"):
        dead_letters.resend(toys.settings, [DeadLetter(topic="payments")])


def test_a_replay_is_in_order_and_never_far_ahead_of_the_learner(toys):
    ahead = []

    def events():
        for n in range(300):
            ahead.append(n - toys.store.size("replay").posts)
            yield post(n, site="replay")
        yield from (post(299, "edited", site="replay"), Event(site="replay", id="299", deleted=True))

    batches = replay(events(), toys.settings, toys.store, lambda: 25)
    answered = [result.event for batch in batches for result in batch]
    assert [event.id for event in answered] == [*map(str, range(300)), "299", "299"]
    assert (answered[-2].text, answered[-1].deleted) == ("edited", True)
    assert max(ahead) < 25 * BATCHES_IN_FLIGHT
    assert toys.store.size("replay").posts == 299


def test_a_replay_names_a_rejected_post(toys):
    with pytest.raises(InvalidInput, match="the scorer rejected post 'default/9': cannot be scored"):
        list(replay([post(9, "poison")], toys.settings, toys.store, lambda: 5))


def test_a_replay_names_a_service_that_is_not_running(kafka, toys):
    settings = fresh_settings(kafka)
    assert set(lags(settings).values()) == {0}
    assert dead_letters.read(settings) == []
    with pytest.raises(Unavailable, match="the tokenizer has made no progress"):
        list(replay([post(1), post(2)], settings, toys.store, lambda: 5, patience=1))
    assert lags(settings) == {"tokenizer": 2, "scorer": 0, "decider": 0, "learner": 0}


def test_topics_follow_an_existing_posts_topic(kafka, caplog):
    settings = fresh_settings(kafka)
    with clients.admin(settings) as admin:
        admin.create_topics({settings.topic("posts"): {"num_partitions": 3}}, wait_for_metadata=True)
        assert topics.create_topics(replace(settings, partitions=1)) == 3
        topics.warn_of_unsafe_posts(settings)
        assert "message.timestamp.type=CreateTime: set it to LogAppendTime" in caplog.text
        admin.create_partitions({settings.topic("posts"): 4})
        eventually(lambda: topics.partition_counts(admin, settings)["posts"] == 4)
    with pytest.raises(InvalidInput, match="tokens has 3 partitions"):
        topics.create_topics(settings)


def test_our_own_posts_topic_needs_no_warning(toys, caplog):
    topics.warn_of_unsafe_posts(toys.settings)
    assert "set it to" not in caplog.text
