import socket
from itertools import count

import redis
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import NewTopic

from deploy.local import RedisServer, process


def test_kafka_carries_a_message_to_a_consumer_group(kafka):
    admin = KafkaAdminClient(bootstrap_servers=kafka)
    admin.create_topics([NewTopic("local-check", 1, 1)])
    admin.close()
    producer = KafkaProducer(bootstrap_servers=kafka)
    producer.send("local-check", b"hello").get(30)
    producer.close()
    consumer = KafkaConsumer(
        "local-check",
        bootstrap_servers=kafka,
        group_id="check",
        auto_offset_reset="earliest",
        consumer_timeout_ms=30_000,
    )
    assert next(consumer).value == b"hello"
    consumer.close()


def test_redis_keeps_an_append_only_file(redis_url):
    assert redis.Redis.from_url(redis_url).info("persistence")["aof_enabled"] == 1


def test_a_port_is_not_given_out_again_before_its_server_has_started(monkeypatch):
    promised = process.free_port()
    monkeypatch.setattr(process, "_ports", count(promised))  # as another program's count may stand
    assert process.free_port() != promised
    socket.create_server((process.HOST, promised)).close()


def test_a_server_starts_and_ends_though_the_process_table_misses_it(tmp_path, monkeypatch):
    monkeypatch.setattr(process.psutil.Process, "cwd", lambda _: "")
    with RedisServer(tmp_path) as server:
        assert server.running
    assert not server.running
