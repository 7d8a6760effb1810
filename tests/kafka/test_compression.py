"""Compressed batches, on a topic that keeps its producer's codec."""

from contextlib import closing
from functools import partial

from kafka import KafkaProducer, codec
from kafka.record import default_records

from tagstream.messages_pb2 import Tokens
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.history import History
from tests.kafka.pipeline import TOY, Pipeline, eventually, fresh_settings, lags, post


def keeping_codecs(folder, servers):
    """As a broker that creates `posts` by itself leaves it."""
    pipeline = Pipeline(folder, fresh_settings(servers), TOY)
    pipeline.cluster.configs["posts"] = pipeline.cluster.configs["posts"] | {"compression.type": "producer"}
    return pipeline


def write(pipeline, values, compression=None, partition=0):
    """As one batch."""
    own = {"compression_type": compression, "linger_ms": 20_000, "batch_size": 2**28, "max_request_size": 2**28}
    with closing(KafkaProducer(**clients.options(pipeline.settings, 30), **own)) as producer:
        sent = [producer.send(pipeline.settings.topic("posts"), value, partition=partition) for value in values]
        producer.flush()
        assert all(one.get(30) for one in sent)


def posts(*ids):
    return [post(post_id, "how to bake bread " * 20).SerializeToString() for post_id in ids]


def tokenized(pipeline):
    return [Tokens.FromString(record.value).event.id for record in pipeline.records("tokens")]


def test_both_clients_read_every_codec(kafka, tmp_path, monkeypatch):
    with keeping_codecs(tmp_path, kafka) as pipeline:
        for name in (names := ["gzip", "snappy", "lz4", "zstd"]):
            write(pipeline, posts(name), name)
        monkeypatch.setattr(default_records, "snappy_encode", partial(codec.snappy_encode, xerial_compatible=False))
        write(pipeline, posts("as librdkafka frames snappy"), "snappy")
        pipeline.start("tokenizer")
        eventually(lambda: not lags(pipeline.cluster)["tokenizer"])
        assert tokenized(pipeline) == [*names, "as librdkafka frames snappy"]
        assert [event.id for event in History(pipeline.cluster, "default")] == tokenized(pipeline)
