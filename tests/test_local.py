import socket
from itertools import count

import redis
from click.testing import CliRunner
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import NewTopic

from deploy.local import RedisServer, process, programs
from deploy.local.__main__ import commands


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


def test_up_goes_on_where_conda_forge_has_no_prometheus(tmp_path, monkeypatch):
    """Redis is real. The other servers only note that they were launched."""
    launched, launch = [], process.Server.launch

    async def solve(specs):
        raise RuntimeError(f"Cannot solve the request:\nNo candidates were found for {specs[0]}.\n")

    def launch_redis(server, **options):
        launched.append(server.name)
        if isinstance(server, RedisServer):
            launch(server, **options)

    redis_server = programs.redis_server()
    monkeypatch.setattr(programs, "redis_server", lambda: redis_server)
    monkeypatch.setenv("TAGSTREAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(programs, "_solve", solve)
    monkeypatch.setattr(process.Server, "launch", launch_redis)
    monkeypatch.setattr(process.Server, "wait_until_ready", lambda server: None)
    monkeypatch.setattr("deploy.local.stack.require_free", lambda port, name: None)
    folder = ["--folder", str(tmp_path / "stack")]
    try:
        done = CliRunner().invoke(commands, ["up", *folder, "--redis-port", str(process.free_port())])
    finally:
        CliRunner().invoke(commands, ["down", *folder])
    assert done.exit_code == 0
    assert {"redis", "scorer", "gateway"} <= set(launched) - {"prometheus"} == set(launched)
    assert "Going on without Prometheus" in (line := done.stderr.splitlines()[-1])
    assert "No candidates" in line
    assert "prometheus not running" in done.stdout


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
