"""`--kafka-option`."""

import asyncio

import click
import pytest
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.produce import ProduceRequest
from click.testing import CliRunner

from tagstream.errors import InvalidSetting
from tagstream_services.cli import options
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime.kafka import client_options, clients
from tagstream_services.runtime.kafka.clients import OutgoingRecord
from tagstream_services.runtime.kafka.faust_app import batch_app
from tagstream_services.runtime.kafka.producer import Producer
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tests.kafka.pipeline import fresh_cluster, post, records

EVENT_HUBS = (
    "request.timeout.ms=60000,connections.max.idle.ms=180000,metadata.max.age.ms=180000,max.request.size=1000000"
)


@pytest.mark.parametrize(
    ("option", "fault"),
    [
        ("acks=1", "acks cannot be changed"),
        ("enable.auto.commit=true", "cannot be changed"),
        ("auto.offset.reset=latest", "cannot be changed"),
        ("enable.idempotence=false", "cannot be changed"),
        ("isolation.level=read_uncommitted", "cannot be changed"),
        ("request_timeout_ms=9000", "did you mean request.timeout.ms"),
        ("colour=red", "unknown Kafka option colour: it must be one of client.id"),
        ("session.timeout.ms=30000", "use --session-timeout"),
        ("sasl.password=open,sesame", "use the --sasl"),
        ("sesame", "NAME=VALUE"),
        ("linger.ms=sesame", "whole number from 0 to 1000"),
        ("max.request.size=5", "whole number from 1000000"),
        ("compression.type=sesame", "one of none"),
        ("request.timeout.ms=60000,connections.max.idle.ms=60000", "must be more than"),
        ("heartbeat.interval.ms=9000", "half the session timeout"),
    ],
)
def test_a_bad_option_is_refused_without_quoting_its_value(option, fault):
    with pytest.raises(InvalidSetting, match=fault) as raised:
        KafkaSettings("127.0.0.1:9092", kafka_option=option)
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("flags", "variable"),
    [
        (["--kafka-option", "linger.ms=5", "--kafka-option", "client.id=a"], "acks=1"),
        ([], "linger.ms=5,client.id=a"),
    ],
)
def test_options_come_from_repeated_flags_or_else_one_variable(flags, variable):
    @click.command()
    @options.deployment
    def command(deployment):
        click.echo(client_options.client_options(deployment.kafka.kafka_option))

    place = ["--kafka", "127.0.0.1:9092", "--redis", "redis://127.0.0.1"]
    ran = CliRunner().invoke(command, [*place, *flags], env={"TAGSTREAM_KAFKA_OPTION": variable})
    assert ran.output == "{'linger_ms': 5, 'client_id': 'a'}\n"


def test_every_option_reaches_the_clients_that_know_it(kafka, monkeypatch):
    given = {name: min(most, 2 * least + 1) for name, (least, most) in client_options._NUMBERS.items()}
    given |= {"client.id": "mine", "client.rack": "a", "compression.type": "lz4"}
    text = ",".join([*(f"{name}={value}" for name, value in given.items()), EVENT_HUBS])
    cluster = fresh_cluster(kafka, kafka_option=text)
    wanted = client_options.client_options(text).items()
    with Producer(cluster, 30) as producer, clients.reader(cluster.settings) as reader:
        producer.send(POSTS, [post(1)])
        with clients.admin(cluster.settings) as admin:
            configs = [client.config for client in (admin, reader, producer._producer)]
    assert all(config[name] == value for config in configs for name, value in wanted if name in config)
    assert all(any(name in config for config in configs) for name, _ in wanted)

    send, batches_by_request = AIOKafkaClient.send, []

    async def counting(client, node, request, **options):
        if isinstance(request, ProduceRequest):
            batches_by_request.append(sum(len(partitions) for _, partitions in request._topics))
        return await send(client, node, request, **options)

    async def deliver_and_fetch():
        await (app := batch_app(cluster.settings, "tokenizer")).start()
        try:
            for size in 1, 600_000:
                outgoing = [OutgoingRecord(cluster.settings.topic("tokens"), p, None, bytes(size)) for p in range(2)]
                await app.producer.deliver(outgoing)
            await app.consumer.join(cluster.settings.topic("posts"))
            async with asyncio.timeout(60):
                while not await app.consumer.fetch(0.1, 1, 0):
                    pass
            return app.producer._producer.client, app.consumer._client._client
        finally:
            await app.stop()

    monkeypatch.setattr(AIOKafkaClient, "send", counting)
    for client in asyncio.run(deliver_and_fetch()):
        assert (client._request_timeout_ms, client._connections_max_idle_ms) == (60_000, 180_000)
    assert batches_by_request[-2:] == [1, 1]  # together they would pass max.request.size
    assert len(records(cluster, "tokens")) == 4
