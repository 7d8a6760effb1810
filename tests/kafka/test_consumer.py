"""The group's consumer and its worker, with the interleavings that a running service meets only by chance."""

import asyncio
import threading
import uuid
from contextlib import closing, contextmanager

import pytest
from aiokafka.errors import KafkaError
from kafka import KafkaProducer

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Candidates, Tokens
from tagstream_services.monitoring.health import HealthCheck
from tagstream_services.pipeline import LEARNER, TOKENIZER
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.faust_app import batch_app
from tagstream_services.runtime.kafka.faust_consumer import BatchConsumer
from tagstream_services.runtime.kafka.handlers import TransformHandler
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.runtime.kafka.sink_handler import SinkHandler
from tagstream_services.runtime.kafka.worker import Worker
from tagstream_services.runtime.steps import Context
from tests.kafka.pipeline import eventually, fresh_cluster, lags, post
from tests.kafka.test_compression import TOO_LARGE, keeping_codecs, posts, write


@contextmanager
def working(pipeline, service):
    """A worker on a thread of this process. Gives its health check."""
    health = HealthCheck()

    async def work():
        kind = TransformHandler if service.writes else SinkHandler
        with closing(kind(service, Context(pipeline.store), pipeline.cluster)) as handler:
            await Worker(handler, pipeline.settings, health).run()

    (thread := threading.Thread(target=lambda: asyncio.run(work()), daemon=True)).start()
    try:
        yield health
    finally:
        health.stop()
        thread.join(60)


def as_read_by(service, post_id):
    event = post(post_id)
    return (event if service.writes else Candidates(tokens=Tokens(event=event, terms="bread"))).SerializeToString()


def handled_by(service, pipeline):
    return len(pipeline.tokenized()) if service.writes else pipeline.store.size(ModelId("default")).posts


@pytest.mark.parametrize("service", [TOKENIZER, LEARNER], ids=["transform", "sink"])
def test_a_worker_passes_offsets_without_records_and_never_what_a_fetch_dropped(kafka, tmp_path, monkeypatch, service):
    fetch, faults = BatchConsumer.fetch, [KafkaError("after the records were taken"), None, None]

    async def dropping(consumer, *arguments):
        if (records := await fetch(consumer, *arguments)) and faults:
            if fault := faults.pop():
                raise fault
            records.clear()  # as if it had been cancelled
            records.spans.clear()
        return records

    monkeypatch.setattr(BatchConsumer, "fetch", dropping)
    with keeping_codecs(tmp_path, kafka) as pipeline:
        topic = pipeline.settings.topic(service.reads.name)
        pipeline.write(service.reads.name, b"expired")
        pipeline.expire(service.reads.name)
        options = clients.options(pipeline.settings, 30) | {"transactional_id": uuid.uuid4().hex}
        with closing(KafkaProducer(**options)) as producer:
            producer.init_transactions()
            for number, end in enumerate([producer.abort_transaction, producer.commit_transaction] * 2):
                producer.begin_transaction()
                producer.send(topic, as_read_by(service, number), partition=0).get(30)
                producer.send(topic, as_read_by(service, f"{number} too"), partition=number % 2).get(30)
                end()
            with working(pipeline, service) as health:
                eventually(lambda: not faults and not lags(pipeline.cluster)[service.name], 30)
                producer.begin_transaction()
                producer.send(topic, as_read_by(service, "a fetch without records"), partition=1).get(30)
                producer.abort_transaction()
                eventually(lambda: not lags(pipeline.cluster)[service.name] and not health.fault(), 30)
        assert handled_by(service, pipeline) == 4


def test_a_recovery_that_meets_an_unreadable_batch_stalls_only_its_partition(kafka, tmp_path):
    with keeping_codecs(tmp_path, kafka) as pipeline:
        write(pipeline, posts("before"))
        write(pipeline, TOO_LARGE, "zstd")
        pipeline.write("candidates", b"expired")
        pipeline.expire("candidates")
        pipeline.write("candidates", as_read_by(LEARNER, "must wait"))
        with working(pipeline, LEARNER) as health:
            eventually(lambda: "more than 64 MiB" in (health.fault() or ""), 30)
            with closing(KafkaProducer(**clients.options(pipeline.settings, 30))) as producer:
                producer.send(pipeline.settings.topic("candidates"), as_read_by(LEARNER, "beside"), partition=1).get(30)
            eventually(lambda: pipeline.positions() == {0: Position(0), 1: Position(1)}, 30)
            assert handled_by(LEARNER, pipeline) == 2


def test_a_fetch_takes_a_few_megabytes_and_stops_at_a_batch_that_is_too_large(kafka, tmp_path):
    async def fetch_all(settings):
        await (app := batch_app(settings, TOKENIZER.name)).start()
        try:
            await app.consumer.join(settings.topic("posts"))
            fetches = []
            async with asyncio.timeout(60):
                while not (fetches and fetches[-1].unreadable):
                    fetches.append(await app.consumer.fetch(0.1, 500, 0))
            return fetches
        finally:
            await app.stop()

    with keeping_codecs(tmp_path, kafka) as pipeline:
        write(pipeline, TOO_LARGE[:20], "lz4")
        write(pipeline, TOO_LARGE, "zstd")
        fetches = asyncio.run(fetch_all(pipeline.settings))
    assert [fetch.spans[0] for fetch in fetches if fetch] == [range(9), range(9, 18), range(18, 20)]
    remedy = f"`--skip-batch {pipeline.settings.topic('posts')}:0:20:85` gives it up"
    assert str(fetches[-1].unreadable[0]).endswith(f"it holds more than 64 MiB uncompressed; {remedy}")


def test_records_fetched_before_a_rebalance_do_not_skip_what_was_held_and_not_committed(kafka):
    (cluster := fresh_cluster(kafka)).create_topics(30)
    committed = Position(40, {"early": 10})

    async def after_a_rebalance():
        await (app := batch_app(cluster.settings, TOKENIZER.name)).start()
        consumer = app.consumer
        try:
            await consumer.join(cluster.settings.topic("posts"))
            async with asyncio.timeout(60):
                while not consumer.joined:
                    await consumer.fetch(0.1, 1, 0)
                consumer.done[0] = committed
                while not cluster.committed(TOKENIZER):
                    await consumer.force_commit()
            consumer.done.clear()  # as a rebalance leaves it, whether or not its own commit succeeded
            return await consumer.positions(await consumer.next_offsets({0: 100, 1: 100, 7: 100}))
        finally:
            await app.stop()

    # Partition 1 has no commit, and partition 7 is not assigned.
    assert asyncio.run(after_a_rebalance()) == {0: committed, 1: Position()}
