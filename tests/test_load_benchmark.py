"""The load benchmark's arithmetic, on a real broker. A task that copies `posts` to `suggestions` is the pipeline."""

import asyncio
from contextlib import asynccontextmanager
from itertools import islice

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.load import tables, trials
from benchmarks.load.driver import driving
from benchmarks.load.pipeline import RunningPipeline
from benchmarks.load.traffic import edits, new_posts
from tagstream.messages_pb2 import Event
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.kafka.clients import record_key
from tagstream_services.runtime.kafka.cluster import Cluster
from tests.kafka.pipeline import fresh_settings

POSTS = [{"text": f"title {number}", "tags": [f"tag {number}"]} for number in range(4)]


@asynccontextmanager
async def copying(servers, *, stall_until=1, lose=None):
    """Nothing is copied before `stall_until` posts have been read. The post at `lose` is never copied."""
    settings = fresh_settings(servers)
    Cluster(settings, PIPELINE).create_topics(timeout=30)

    async def forward(record):
        if (record.partition, record.offset) != lose:
            await producer.send(settings.topic("suggestions"), record.value, record.key, record.partition)

    async def copy():
        for record in [await consumer.getone() for _ in range(stall_until)]:
            await forward(record)
        async for record in consumer:
            await forward(record)

    async with (
        AIOKafkaConsumer(settings.topic("posts"), bootstrap_servers=servers, auto_offset_reset="earliest") as consumer,
        AIOKafkaProducer(bootstrap_servers=servers) as producer,
        driving(RunningPipeline(settings, None, [])) as driver,
    ):
        task = asyncio.create_task(copy())
        yield driver
        task.cancel()


async def steady(servers, **faults):
    tally = trials.Tally()
    async with copying(servers, **faults) as driver:
        await trials.steady(driver, new_posts(POSTS, tagged=False, first_id=0), 200, 0.2, tally)
    return tally


def test_a_stall_counts_for_every_post_that_falls_due_in_it(kafka, capsys):
    tally = asyncio.run(steady(kafka, stall_until=40))
    assert tally.posts == len(tally.latencies) == 40
    # No result can come before the last post is due, however quick or slow the machine is.
    assert all(latency >= (39 - number) / 200 for number, latency in enumerate(tally.latencies))
    tables.print_latencies({("untagged", "copy"): tally})
    assert "| untagged | copy | 200 |" in capsys.readouterr().out


def test_a_lost_post_fails_the_run(kafka):
    with pytest.raises(RuntimeError, match="lost or repeated"):
        asyncio.run(steady(kafka, lose=(1, 3)))


def test_each_round_of_edits_changes_every_post():
    records = list(islice(edits(POSTS, 3), 6))
    events = [Event.FromString(value) for _, value in records]
    assert [key for key, _ in records] == list(map(record_key, events))
    assert [(int(event.id), event.text[-1]) for event in events] == list(zip([0, 1, 2] * 2, "012301", strict=True))
