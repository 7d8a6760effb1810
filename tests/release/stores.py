"""The two places where a state is kept. Each is saved and restored with its servers' own clients."""

import json
import lzma
import os
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

import redis
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec

from deploy.local import RedisServer, free_port
from deploy.local.services import Service
from tests.gateway.served import Served
from tests.release.client import run, wait_for

STORES = ("sqlite", "redis")
SERVICES = ("tokenizer", "scorer", "decider", "learner", "publisher", "answerer")

_READS = {
    "tokenizer": "posts",
    "scorer": "tokens",
    "decider": "candidates",
    "learner": "candidates",
    "publisher": "suggestions",
    "publisher-answers": "answers",
    "answerer": "questions",
}
_NO_COORDINATOR = (
    errors.CoordinatorLoadInProgressError,
    errors.CoordinatorNotAvailableError,
    errors.NotCoordinatorError,
)


class _Place:
    def run(self, *arguments, input=None):
        return run(*arguments, *self.options, input=input)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))


class Embedded(_Place):
    def __init__(self, folder):
        self._folder, self._file = folder, folder / "state/tagstream.db"
        self.options = ["--state", str(self._file.parent)]

    def running(self):
        return Served(self._folder, place=self.options)

    def drain(self):
        """An event is learned and published before it is acknowledged."""

    def save(self, recorded):
        assert list(self._file.parent.iterdir()) == [self._file], "the state is still open"
        (recorded / "tagstream.db.xz").write_bytes(lzma.compress(self._file.read_bytes()))

    def restore(self, recorded):
        self._file.parent.mkdir(parents=True)
        self._file.write_bytes(lzma.decompress((recorded / "tagstream.db.xz").read_bytes()))


class OnKafka(_Place):
    """Dead letters name their topic, so a state is restored under the prefix that it was written with."""

    def __init__(self, folder, kafka, redis_url, prefix):
        self._folder, self._kafka, self._redis_url, self._prefix = folder, kafka, redis_url, f"{prefix}."
        self.options = ["--kafka", kafka, "--redis", redis_url, "--topic-prefix", prefix]
        self.services = {
            name: Service(name, folder / name, kafka=kafka, redis=redis_url, metrics_port=free_port())
            for name in SERVICES
        }
        self._admin = KafkaAdminClient(bootstrap_servers=kafka)

    def close(self):
        self._admin.close()

    @contextmanager
    def running(self):
        gateway = Served(self._folder / "gateway", place=self.options, command=("run", "gateway"))
        servers = [gateway, *self.services.values()]
        with ExitStack() as stack:
            with patch.dict(os.environ, TAGSTREAM_TOPIC_PREFIX=self._prefix[:-1]):
                for server in servers:
                    stack.push(server).launch()
            for server in servers:
                server.wait_until_ready()
            yield gateway

    def send(self, topic, key, value):
        with closing(KafkaProducer(bootstrap_servers=self._kafka)) as producer:
            producer.send(self._prefix + topic, value, key.encode()).get(30)

    def drain(self):
        """Wait until each running service has committed all of its input."""

        def behind():
            groups = [name for name in _READS if self.services[name.partition("-")[0]].running]
            # Commits follow outputs, so ends that are read after the commits include every output.
            done, ends = self._offsets(groups), self._ends()
            return sorted(
                {
                    self._prefix + group
                    for group in groups
                    for partition, end in ends.items()
                    if partition.topic == self._prefix + _READS[group] and done[group].get(partition, 0) < end
                }
            )

        wait_for("these consumer groups to catch up", behind)

    def topics(self):
        return sorted(name for name in self._admin.list_topics() if name.startswith(self._prefix))

    def subscriptions(self):
        """The topics that each live consumer group reads, without the prefix."""
        names = [one["group_id"] for one in self._admin.list_groups() if one["group_id"].startswith(self._prefix)]
        return {
            name.removeprefix(self._prefix): sorted(
                topic.removeprefix(self._prefix) for topic in group["members"][0]["member_metadata"]["topics"]
            )
            for name, group in sorted(self._admin.describe_groups(names).items())
            if group["members"]
        }

    def save(self, recorded):
        _write(recorded / "redis.json.xz", list(self._redis_commands()))
        ends, topics = self._ends(), {}
        for name in self.topics():
            configs = self._admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])["topic"][name]
            topics[name] = {
                "configs": {key: config["value"] for key, config in configs.items()},
                "partitions": [self._records(one, end) for one, end in sorted(ends.items()) if one.topic == name],
            }
        groups = {
            self._prefix + group: [[*partition, offset] for partition, offset in sorted(offsets.items())]
            for group, offsets in self._offsets(_READS).items()
        }
        _write(recorded / "kafka.json.xz", {"topics": topics, "groups": groups})

    def restore(self, recorded):
        """Records get their old offsets, and the present time, so that retention does not remove them."""
        with self._redis() as client:
            for command in _read(recorded / "redis.json.xz"):
                client.execute_command(*command)
        saved = _read(recorded / "kafka.json.xz")
        layouts = {
            name: {"num_partitions": len(topic["partitions"]), "replication_factor": 1, "configs": topic["configs"]}
            for name, topic in saved["topics"].items()
        }
        self._admin.create_topics(layouts, wait_for_metadata=True)
        with closing(KafkaProducer(bootstrap_servers=self._kafka)) as producer:
            sent = [
                (offset, producer.send(name, value.encode("latin-1"), key.encode("latin-1"), partition=number))
                for name, topic in saved["topics"].items()
                for number, records in enumerate(topic["partitions"])
                for offset, key, value in records
            ]
            assert all(future.get(30).offset == offset for offset, future in sent), "a record has another offset"

        def uncommitted():
            try:
                return [
                    error
                    for group, offsets in saved["groups"].items()
                    for error in self._admin.alter_group_offsets(
                        group, {TopicPartition(*place): OffsetAndMetadata(at, "", -1) for *place, at in offsets}
                    ).values()
                    if error is not errors.NoError
                ]
            except _NO_COORDINATOR as error:  # a new broker first creates its offsets topic
                return [error]

        wait_for("the groups' offsets to be stored", uncommitted)

    def _offsets(self, groups):
        found = self._admin.list_group_offsets([self._prefix + group for group in groups])
        return {group: {one: at.offset for one, at in found[self._prefix + group].items()} for group in groups}

    def _ends(self):
        partitions = [
            TopicPartition(topic["name"], number)
            for topic in self._admin.describe_topics(self.topics())
            for number in range(len(topic["partitions"]))
        ]
        ends = self._admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
        return {partition: end.offset for partition, end in ends.items()}

    def _records(self, partition, end):
        records = []
        with closing(KafkaConsumer(bootstrap_servers=self._kafka, auto_offset_reset="earliest")) as consumer:
            consumer.assign([partition])

            def unread():
                records.extend(consumer.poll(timeout_ms=100).get(partition, []))
                return end - len(records)

            wait_for(f"the records of {partition}", unread)
        assert not any(record.headers for record in records), "headers are not saved"
        return [[record.offset, record.key.decode("latin-1"), record.value.decode("latin-1")] for record in records]

    def _redis(self):
        """Bytes are spelled as Latin-1."""
        return redis.Redis.from_url(self._redis_url, encoding="latin-1", decode_responses=True)

    def _redis_commands(self):
        """Unlike a dump, these suit any version of Redis."""
        with self._redis() as client:
            for key in sorted(client.keys()):
                match client.type(key):
                    case "string":
                        yield ["SET", key, client.get(key)]
                    case "set":
                        yield ["SADD", key, *sorted(client.smembers(key))]
                    case "hash":
                        yield ["HSET", key, *(part for pair in client.hgetall(key).items() for part in pair)]
                    case "zset":
                        yield ["ZADD", key, *(part for pair in client.zscan_iter(key) for part in reversed(pair))]
                    case other:
                        raise NotImplementedError(other)


@contextmanager
def empty(store, folder, kafka, release):
    """A place of its own for the store "sqlite" or "redis". `kafka` is a broker's address, for the latter."""
    if store == "sqlite":
        yield Embedded(folder)
        return
    with RedisServer(folder / "redis") as server, closing(OnKafka(folder, kafka, server.url, release)) as place:
        yield place


def _write(path, value):
    path.write_bytes(lzma.compress(json.dumps(value, ensure_ascii=False).encode()))


def _read(path):
    return json.loads(lzma.decompress(path.read_bytes()))
