"""Service processes on real Kafka and Redis, for any test: `from tests.kafka.pipeline import pipeline`."""

import json
import sys
import time
import uuid
from contextlib import closing
from dataclasses import asdict
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

import pytest
import redis
from kafka import KafkaProducer
from prometheus_client.parser import text_string_to_metric_families

from deploy.local import RedisServer, free_port
from deploy.local.process import HOST
from deploy.local.services import SERVICES, TAGSTREAM, Service
from tagstream.messages_pb2 import Event, Result, Tags
from tagstream_services.pipeline import LEARNER, PIPELINE, POSTS, TOKENS
from tagstream_services.runtime.base import as_replayed
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.backed_up_store import BackedUpStore
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.positions import StoredPositions
from tagstream_services.runtime.kafka.producer import Producer
from tagstream_services.runtime.kafka.record_groups import group_records
from tagstream_services.runtime.kafka.replay import KafkaReplay
from tagstream_services.runtime.kafka.settings import KafkaSettings

REAL = (TAGSTREAM, "run")
TOY = (sys.executable, "-P", Path(__file__).with_name("toy_pipeline.py"))


def eventually(condition, seconds=60):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.05)
    return value


def post(post_id, text="how to bake bread", tags=("bread",), site="default", **fields):
    return Event(site=site, id=str(post_id), text=text, tags=None if tags is None else Tags(names=tags), **fields)


def fresh_settings(servers, **settings):
    """Topics and groups that no other test uses."""
    own = {"topic_prefix": f"test-{uuid.uuid4().hex[:8]}", "partitions": 2, "session_timeout": 6}
    return KafkaSettings(servers, **own | settings)


def fresh_cluster(servers, **settings):
    return Cluster(fresh_settings(servers, **settings), PIPELINE)


def lags(cluster):
    return {name: progress.waiting for name, progress in cluster.progress().items()}


def records(cluster, topic):
    """All that the topic holds, one partition after the other."""
    with clients.reader(cluster.settings) as reader:
        return [record for some in clients.read_spans(reader, cluster.spans(topic)) for record in some]


def events_in(topic, records):
    """Of records on an inner topic, which may be blocks."""
    groups = group_records(records, topic, reject=lambda _, reason: pytest.fail(reason), skips=lambda *_: False)
    return [event for of_site in groups.values() for group in of_site for event in group.batch().subjects()]


def replay(cluster, store, site, events, size, **patience):
    """The results of a replay whose batches all have this size."""
    name = uuid.uuid4().hex
    marked = (as_replayed(event, name) for event in events)
    batches = iter(lambda: list(islice(marked, size)), [])
    return [result for batch in KafkaReplay(cluster, store, site, name, **patience).run(batches) for result in batch]


class Instance(Service):
    """One process of a service, to `stop`, `kill` and `start` again."""

    def __init__(self, name, folder, settings, redis_url, program):
        super().__init__(name, folder, kafka=settings.servers, redis=redis_url, metrics_port=free_port())
        self._program = program
        for setting, value in asdict(settings).items():
            if setting != "servers" and value is not None:
                self._options += [f"--{setting.replace('_', '-')}", str(value)]

    def _prepare(self):
        return [*self._program, self.name, *self._options]

    @property
    def process(self):
        return self._child

    def get(self, path):
        with closing(HTTPConnection(HOST, self.metrics_port, timeout=10)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        samples = (one for family in text_string_to_metric_families(self.get("/metrics")[1]) for one in family.samples)
        return sum(one.value for one in samples if one.name == name and one.labels.items() >= labels.items())

    def logged(self, message):
        lines = [json.loads(line) for line in self._output().splitlines() if line.endswith("}")]
        return [line for line in lines if message in line["message"]]


class Pipeline:
    """Has a Redis of its own. `pipeline["scorer"]` is the first instance of that service."""

    def __init__(self, folder, settings, program=REAL):
        self.folder, self.settings, self.program = folder, settings, program
        self.redis = RedisServer(folder / "redis")
        self.cluster = Cluster(settings, PIPELINE)
        self.producer = Producer(self.cluster, timeout=30)
        self.instances = []

    def __enter__(self):
        self.cluster.create_topics(timeout=30)
        self.redis.__enter__()
        self.store = BackedUpStore(self.redis.url, None, self.settings)
        return self

    def __exit__(self, *_):
        for instance in self.instances:
            instance.kill()
        self.redis.__exit__(None, None, None)
        self.producer.close()
        self.store.close()

    def __getitem__(self, name):
        return next(instance for instance in self.instances if instance.name == name)

    @property
    def options(self):
        """What points a `tagstream` command at these services."""
        settings = self.settings
        return ["--kafka", settings.servers, "--redis", self.redis.url, "--topic-prefix", settings.topic_prefix]

    def start(self, *names):
        """Add an instance of each service named, or of the four that tag, and wait until they are healthy."""
        added = []
        for name in names or SERVICES[:4]:
            folder = self.folder / f"{name}-{len(self.instances)}"
            added.append(Instance(name, folder, self.settings, self.redis.url, self.program))
            self.instances.append(added[-1])
            added[-1].launch()
        for instance in added:
            instance.wait_until_ready()
        return added

    def send(self, events):
        return self.producer.send(POSTS, events)

    def write(self, topic, *values, **options):
        """Write bytes as they are to partition 0, as another program might."""
        with closing(KafkaProducer(**clients.options(self.settings, 30), **options)) as producer:
            futures = [producer.send(self.settings.topic(topic), value, b"raw", partition=0) for value in values]
            return [future.get(30) for future in futures]

    def spans(self, topic):
        return self.cluster.spans(topic)

    def records(self, topic):
        return records(self.cluster, topic)

    def tokenized(self):
        """The ids of the posts on `tokens`."""
        return [event.id for event in events_in(TOKENS, self.records("tokens"))]

    def results(self, site):
        results = (Result.FromString(record.value) for record in self.records("suggestions"))
        return [result for result in results if result.event.site == site]

    def positions(self, sink=LEARNER):
        """As Redis holds them, by partition."""
        return StoredPositions(self.store, sink).read(range(self.settings.partitions))

    def expire(self, topic):
        """Delete all that the topic holds, as its retention would."""
        with clients.admin(self.settings, 30) as admin:
            admin.delete_records({partition: span.stop for partition, span in self.spans(topic).items()})

    def wipe_redis(self):
        with redis.Redis.from_url(self.redis.url) as client:
            client.flushall()

    def drain(self):
        """Wait until all that was sent is answered and learned, a dead letter, or held."""
        eventually(lambda: not any(lags(self.cluster).values()), 120)


@pytest.fixture(scope="module")
def pipeline(kafka, tmp_path_factory):
    """The four real services, shared by a module's tests: give each test a site of its own."""
    with Pipeline(tmp_path_factory.mktemp("pipeline"), fresh_settings(kafka)) as running:
        running.start()
        yield running
