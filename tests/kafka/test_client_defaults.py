"""Where the defaults of Kafka's clients or brokers would break a promise."""

import time
import uuid
from contextlib import closing

from kafka import KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.producer.future import FutureRecordMetadata

from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.history import History
from tagstream_services.kafka.sender import Sender
from tests.kafka.pipeline import post


def test_what_a_site_takes_back_in_a_transaction_is_never_read(toys):
    options = clients.options(toys.settings, 30) | {"transactional_id": uuid.uuid4().hex}
    with closing(KafkaProducer(**options)) as producer:
        producer.init_transactions()
        for post_id, end in ("kept", producer.commit_transaction), ("taken back", producer.abort_transaction):
            producer.begin_transaction()
            value = post(post_id, site="transactions").SerializeToString()
            producer.send(toys.settings.topic("posts"), value, partition=0).get(30)
            end()
    toys.drain()
    assert [result.event.id for result in toys.results("transactions")] == ["kept"]
    assert [event.id for event in History(toys.settings, "transactions")] == ["kept"]


def test_no_topic_leaves_its_retention_or_codec_to_the_broker(toys):
    wanted = [ConfigResource(ConfigResourceType.TOPIC, toys.settings.topic(name)) for name in topics.TOPICS]
    with clients.admin(toys.settings) as admin:
        described = admin.describe_configs(wanted, config_filter="modified")["topic"]
    assert len(described) == len(topics.TOPICS)
    for own in described.values():
        found = [own[name]["value"] for name in ("retention.bytes", "cleanup.policy", "compression.type")]
        assert found == ["-1", "delete", "uncompressed"]


def test_a_slow_connection_leaves_the_send_its_whole_time(toys, monkeypatch):
    waits = []

    def wait(future, seconds):
        waits.append(seconds)
        return get(future, 30)

    get = FutureRecordMetadata.get
    monkeypatch.setattr(FutureRecordMetadata, "get", wait)
    monkeypatch.setattr(topics, "create_topics", lambda *_: time.sleep(2))
    with Sender(toys.settings) as sender:
        sender.send([post(1, site="slow-connection")])
    assert waits[0] > 1
