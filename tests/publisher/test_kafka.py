"""Two publishers and the answerer as processes, on real Kafka and Redis."""

import shutil
import time
from contextlib import closing
from itertools import count

import pytest
import redis

from tagstream.messages_pb2 import Answer, Arrival, Passage, Question, Result
from tagstream.stores.redis import RedisStore
from tagstream_services.kafka import dead_letters
from tagstream_services.kafka.lag import lags
from tagstream_services.kafka.publishing import CaughtUp
from tagstream_services.kafka.records import key_of
from tagstream_services.kafka.runtime import KafkaRuntime
from tagstream_services.publisher import outbox
from tagstream_services.publisher.results import latest_result
from tagstream_services.publisher.webhooks import set_webhook
from tests.kafka.pipeline import Pipeline, eventually, fresh_settings, post
from tests.publisher.receiver import SECRET

POSTS = [str(number) for number in range(40)]
READ = ("suggestions", "answers")
_offsets = count()


@pytest.fixture(scope="module")
def running(kafka, tmp_path_factory):
    with Pipeline(tmp_path_factory.mktemp("publishers"), fresh_settings(kafka)) as pipeline:
        pipeline.start("publisher", "publisher")
        yield pipeline


def decide(pipeline, site, version):
    """Write what the decider would."""
    events = [post(one, site=site, version=version, arrival=Arrival(offset=next(_offsets))) for one in POSTS]
    records = [(key_of(event), Result(event=event).SerializeToString(), None) for event in events]
    pipeline.sender.send_records(pipeline.settings.topic("suggestions"), records)


def settled(pipeline, site, version):
    results = (latest_result(pipeline.store, site, one) for one in POSTS)
    return all(result and result.event.version == version for result in results)


def delivered(pipeline, site, version):
    return eventually(lambda: settled(pipeline, site, version) and not pipeline.store.count(site, outbox.OUTBOX))


def test_a_lost_tail_neither_drops_results_nor_brings_back_older_ones(running, new_receiver, tmp_path):
    receiver = new_receiver()
    set_webhook(running.store, "tail", receiver.url, SECRET)
    decide(running, "tail", 1)
    eventually(lambda: settled(running, "tail", 1) and outbox.recent_error(running.store, "tail"))
    log = running.folder / "redis" / "appendonlydir"
    shutil.copytree(log, tmp_path / "log")  # version 1 waits in the outbox
    decide(running, "tail", 2)
    eventually(lambda: settled(running, "tail", 2))
    receiver.listen()
    delivered(running, "tail", 2)

    running.redis.kill()
    shutil.copytree(tmp_path / "log", log, dirs_exist_ok=True)
    running.redis.start()
    eventually(lambda: len(receiver.taken) >= 2 * len(POSTS))
    delivered(running, "tail", 2)
    assert {call.data["version"] for call in receiver.calls} == {2}
    assert len({call.id for call in receiver.calls}) == len(POSTS)


def test_a_wiped_redis_gets_its_results_and_its_webhook_back(running, receiver):
    set_webhook(running.store, "wiped", receiver.url, SECRET)
    decide(running, "wiped", 1)
    delivered(running, "wiped", 1)
    time.sleep(2)  # for the publishers to copy the setting
    with redis.Redis.from_url(running.redis.url) as client:
        client.flushall()
    decide(running, "wiped", 2)
    delivered(running, "wiped", 2)
    assert all(receiver.versions(one)[-1] == 2 and receiver.versions(one).count(1) == 1 for one in POSTS)


def test_answers_reach_the_webhook_and_junk_is_set_aside(running, receiver):
    set_webhook(running.store, "music", receiver.url, SECRET)
    passages = [Passage(text="Mozart was born in 1756.")]
    question = Question(site="music", id="asked", question="When was Mozart born?", passages=passages)
    running.write("questions", b"\xff", Question(id="1").SerializeToString(), question.SerializeToString())
    for topic in ("answers", "suggestions"):
        running.write(topic, b"")
    assert "answerer" not in lags(running.settings)
    (answerer,) = running.start("answerer")
    with KafkaRuntime(running.settings, RedisStore(running.redis.url)) as runtime:
        runtime.publish_answers([Answer(site="music", id="computed")])
    eventually(lambda: len(receiver.posts()) == 2)
    answers = {call.data["id"]: (call.type, call.data["answer"]) for call in receiver.taken}
    assert answers == {"asked": ("answer.ready", "1756"), "computed": ("answer.ready", None)}
    eventually(lambda: [lags(running.settings).get(name) for name in ("publisher", "answerer")] == [0, 0])
    rejecting = sorted(letter.service for letter in dead_letters.read(running.settings))
    assert rejecting == ["answerer", "answerer", "publisher", "publisher-answers"]
    assert answerer.metric("tagstream_messages_total") == 3


def test_a_publisher_stops_cleanly_and_the_other_goes_on(running, receiver):
    set_webhook(running.store, "handover", receiver.url, SECRET)
    process = running["publisher"].process
    running["publisher"].stop()
    assert process.returncode == 0
    decide(running, "handover", 1)
    delivered(running, "handover", 1)
    assert receiver.posts() == set(POSTS)


def test_deliveries_wait_until_a_redis_that_went_back_has_caught_up(running, redis_url):
    decide(running, "behind", 1)
    ends = {name: {p.partition: span.stop for p, span in running.spans(name).items()} for name in READ}
    with closing(RedisStore(redis_url)) as store:
        caught_up = CaughtUp(running.settings, store)
        assert not caught_up()
        for name in READ:
            store.put_if({}, {}, name, {partition: (None, end) for partition, end in ends[name].items()})
        assert caught_up()
        decide(running, "behind", 2)
        assert caught_up()  # ordinary lag holds nothing up
        end = ends["suggestions"][0]
        for move in ((end, end - 1), (end - 1, end)):
            store.put_if({}, {}, "suggestions", {0: move})
            assert not caught_up()
