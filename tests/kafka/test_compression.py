"""Compressed batches, on a topic that keeps its producer's codec."""

import sys
import tracemalloc
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from types import ModuleType

import pytest
from kafka import KafkaProducer, codec
from kafka.record import default_records

from tagstream_services.pipeline import PIPELINE, TOKENIZER
from tagstream_services.runtime.kafka import clients, compression
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.compression import MAX_BATCH_BYTES, MAX_FETCH_BYTES
from tagstream_services.runtime.kafka.history import History
from tagstream_services.runtime.kafka.stalls import UnreadableBatch
from tests.kafka.pipeline import REAL, TOY, Instance, Pipeline, eventually, fresh_settings, lags, post

WITHOUT_CODECS = (
    sys.executable,
    "-c",
    "import sys, aiokafka.codec; aiokafka.codec.cramjam = None; sys.argv.insert(1, 'run');"
    "from tagstream_services.cli import main; main()",
)
TOO_LARGE = [bytes(2**20)] * 65
bare_snappy = partial(codec.snappy_encode, xerial_compatible=False)


def little_endian_snappy(plain):
    framed = codec.snappy_encode(plain)
    return framed[:8] + framed[8:16][::-1] + framed[16:]


ENCODERS = [(name, getattr(codec, f"{name}_encode")) for name in ("gzip", "snappy", "lz4", "zstd")]
ENCODERS += [("snappy", bare_snappy), ("snappy", little_endian_snappy)]


def keeping_codecs(folder, servers):
    """As a broker that creates `posts` by itself leaves it."""
    pipeline = Pipeline(folder, fresh_settings(servers), TOY)
    pipeline.cluster.configs["posts"] = pipeline.cluster.configs["posts"] | {"compression.type": "producer"}
    return pipeline


def write(pipeline, values, codec_name=None, partition=0):
    """As one batch."""
    own = {"compression_type": codec_name, "linger_ms": 20_000, "batch_size": 2**28, "max_request_size": 2**28}
    with closing(KafkaProducer(**clients.options(pipeline.settings, 30), **own)) as producer:
        sent = [producer.send(pipeline.settings.topic("posts"), value, partition=partition) for value in values]
        producer.flush()
        assert all(one.get(30) for one in sent)


def posts(*ids):
    return [post(post_id, "how to bake bread " * 20).SerializeToString() for post_id in ids]


def test_both_clients_read_every_codec(kafka, tmp_path, monkeypatch):
    with keeping_codecs(tmp_path, kafka) as pipeline:
        for name in (names := ["gzip", "snappy", "lz4", "zstd"]):
            write(pipeline, posts(name), name)
        monkeypatch.setattr(default_records, "snappy_encode", bare_snappy)
        write(pipeline, posts("as librdkafka frames snappy"), "snappy")
        pipeline.start("tokenizer")
        eventually(lambda: not lags(pipeline.cluster)["tokenizer"])
        assert pipeline.tokenized() == [*names, "as librdkafka frames snappy"]
        assert [event.id for event in History(pipeline.cluster, "default")] == pipeline.tokenized()


@pytest.mark.whole_stack
def test_an_unreadable_batch_stalls_only_its_partition_and_loses_nothing(kafka, tmp_path):
    with keeping_codecs(tmp_path, kafka) as pipeline:
        for partition in range(2):  # whichever comes first in a fetch, the other's records come with the bad batch
            write(pipeline, posts(f"before {partition}"), partition=partition)
        write(pipeline, posts("snappy 1", "snappy 2"), "snappy")
        write(pipeline, posts("behind"))
        lacking = Instance("tokenizer", tmp_path / "lacking", pipeline.settings, pipeline.redis.url, WITHOUT_CODECS)
        pipeline.instances.append(lacking)
        lacking.launch()
        eventually(lambda: len(pipeline.tokenized()) == 2, 30)
        write(pipeline, posts("beside"), partition=1)
        eventually(lambda: lags(pipeline.cluster)["tokenizer"] <= 3)
        eventually(lambda: lacking.metric("tagstream_errors_total") > 1)
        assert pipeline.tokenized() == ["before 0", "before 1", "beside"]
        status, fault = lacking.get("/healthz")
        assert status == 503
        assert f"`--skip-batch {pipeline.settings.topic('posts')}:0:1:3`" in fault
        [line] = lacking.logged("a partition is stalled")
        assert "snappy" in line["reason"]
        lacking.stop()
        assert {p.partition: at.offset for p, at in pipeline.cluster.committed(TOKENIZER).items()} == {0: 1, 1: 2}

        pipeline.start("tokenizer")
        eventually(lambda: not lags(pipeline.cluster)["tokenizer"])
        assert pipeline.tokenized() == ["before 0", "snappy 1", "snappy 2", "behind", "before 1", "beside"]


def test_a_reader_takes_a_few_megabytes_at_a_time_and_stops_at_a_batch_that_is_too_large(kafka, tmp_path):
    with keeping_codecs(tmp_path, kafka) as pipeline, clients.reader(pipeline.settings) as reader:
        write(pipeline, TOO_LARGE[:20], "zstd")
        write(pipeline, TOO_LARGE, "zstd")
        write(pipeline, posts("behind"))
        for _ in "the reader can be used again", "after a failure":
            parts = []
            with pytest.raises(UnreadableBatch, match=r"offset 20 of .*partition 0: .*more than 64 MiB"):
                parts.extend(clients.read_spans(reader, pipeline.spans("posts")))
            assert [record.offset for record in chain(*parts)] == list(range(20))
            assert max(map(len, parts)) <= MAX_FETCH_BYTES // 2**20 + 1


def test_a_batch_that_is_given_up_stops_neither_a_service_nor_a_reader(kafka, tmp_path):
    with keeping_codecs(tmp_path, kafka) as pipeline:
        write(pipeline, posts("before"))
        write(pipeline, TOO_LARGE, "zstd")
        write(pipeline, posts("behind"))
        batch = f"{pipeline.settings.topic('posts')}:0:1:{1 + len(TOO_LARGE)}"
        skipping = replace(pipeline.settings, skip_batch=batch)
        tokenizer = Instance("tokenizer", tmp_path / "one", skipping, pipeline.redis.url, REAL)
        pipeline.instances.append(tokenizer)
        tokenizer.launch()
        eventually(lambda: not lags(pipeline.cluster)["tokenizer"])
        assert pipeline.tokenized() == ["before", "behind"]
        assert [event.id for event in History(Cluster(skipping, PIPELINE), "default")] == ["before", "behind"]


@pytest.mark.parametrize(("name", "encode"), ENCODERS)
def test_a_decoder_stops_at_the_limit(name, encode, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BATCH_BYTES", limit := MAX_BATCH_BYTES // 64)
    compression.limit_decoders(client := ModuleType("client"))
    decode, large = getattr(client, f"{name}_decode"), encode(bytes(16 * limit))
    assert decode(encode(plain := bytes(range(256)) * (limit // 256))) == plain
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="more than 1 MiB"):
            decode(large)
        assert tracemalloc.get_traced_memory()[1] < 3 * limit
    finally:
        tracemalloc.stop()
