"""Two publishers and the answerer as processes, on real Kafka and Redis."""

import shutil
from contextlib import closing
from itertools import count

import pytest

from tagstream.messages_pb2 import Answer, Arrival, Passage, Question, Result
from tagstream.stores.redis import RedisStore
from tagstream_services.pipeline import ANSWER_PUBLISHER, ANSWERS, PUBLISHER, SUGGESTIONS
from tagstream_services.publisher import outbox
from tagstream_services.runtime.kafka.backed_up_store import BackedUpStore
from tagstream_services.runtime.kafka.clients import OutgoingRecord, record_key
from tagstream_services.runtime.kafka.dead_letters import read_dead_letters
from tagstream_services.runtime.kafka.positions import Position, StoredPositions
from tagstream_services.runtime.kafka.process import CatchUpCheck
from tagstream_services.runtime.kafka.runtime import KafkaRuntime
from tagstream_services.sites.results import latest_result
from tagstream_services.sites.webhooks import set_webhook
from tests.kafka.pipeline import Pipeline, eventually, fresh_settings, lags, post
from tests.publisher.receiver import SECRET

POSTS = [str(number) for number in range(40)]
SINKS = (PUBLISHER, ANSWER_PUBLISHER)
_offsets = count()


@pytest.fixture(scope="module")
def running(kafka, tmp_path_factory):
    with Pipeline(tmp_path_factory.mktemp("publishers"), fresh_settings(kafka)) as pipeline:
        pipeline.start("publisher", "publisher")
        yield pipeline


def decide(pipeline, site, version):
    """Write what the decider would."""
    events = [
        post(one, site=site, version=version, arrival=Arrival(partition=0, offset=next(_offsets))) for one in POSTS
    ]
    topic = pipeline.settings.topic(SUGGESTIONS.name)
    records = [OutgoingRecord(topic, None, record_key(one), Result(event=one).SerializeToString()) for one in events]
    pipeline.producer.send_records(records)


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
    running.wipe_redis()
    decide(running, "wiped", 2)
    delivered(running, "wiped", 2)
    # The first is pushed again if the publisher has caught up before the second comes.
    assert {tuple(receiver.versions(one)) for one in POSTS} <= {(1, 2), (1, 1, 2), (1, 2, 2), (1, 1, 2, 2)}


def test_answers_reach_the_webhook_and_junk_is_set_aside(running, receiver):
    set_webhook(running.store, "music", receiver.url, SECRET)
    passages = [Passage(text="Mozart was born in 1756.")]
    question = Question(site="music", id="asked", question="When was Mozart born?", passages=passages)
    running.write("questions", b"\xff", Question(id="1").SerializeToString(), question.SerializeToString())
    for topic in ("answers", "suggestions"):
        running.write(topic, b"")
    assert "answerer" not in lags(running.cluster)
    (answerer,) = running.start("answerer")
    with KafkaRuntime(running.cluster, BackedUpStore(running.redis.url, None, running.settings)) as runtime:
        runtime.send(ANSWERS, [Answer(site="music", id="computed")])
    eventually(lambda: len(receiver.posts()) == 2)
    answers = {call.data["id"]: (call.type, call.data["answer"]) for call in receiver.taken}
    assert answers == {"asked": ("answer.ready", "1756"), "computed": ("answer.ready", None)}
    eventually(lambda: [lags(running.cluster).get(name) for name in ("publisher", "answerer")] == [0, 0])
    rejecting = sorted(letter.service for letter in read_dead_letters(running.cluster))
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
    ends = {sink: {p.partition: span.stop for p, span in running.spans(sink.reads.name).items()} for sink in SINKS}
    with closing(RedisStore(redis_url)) as store:
        caught_up = CatchUpCheck(running.cluster, store, SINKS)
        assert not caught_up()
        for sink in SINKS:
            for partition, end in ends[sink].items():
                StoredPositions(store, sink).replace(partition, Position(), Position(end))
        assert caught_up()
        decide(running, "behind", 2)
        assert caught_up()  # ordinary lag holds nothing up
        end = ends[PUBLISHER][0]
        for old, new in ((end, end - 1), (end - 1, end)):
            StoredPositions(store, PUBLISHER).replace(0, Position(old), Position(new))
            assert not caught_up()
