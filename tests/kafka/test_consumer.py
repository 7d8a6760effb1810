"""The group's consumer, with the interleaving that a rebalance produces only by chance."""

import asyncio

from tagstream_services.pipeline import TOKENIZER
from tagstream_services.runtime.kafka.faust_app import batch_app
from tagstream_services.runtime.kafka.positions import Position
from tests.kafka.pipeline import fresh_cluster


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
