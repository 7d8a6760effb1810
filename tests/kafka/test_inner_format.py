"""Blocks on a real broker: the change from the released form, other programs' readers, and erasure."""

from contextlib import closing
from dataclasses import replace

import pytest
from kafka import KafkaConsumer, OffsetAndMetadata

from tagstream.blocks_pb2 import TokenBlock
from tagstream.erasure import Selection
from tagstream.events import now_ms
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Candidates, DeadLetter, Tokens
from tagstream_services.pipeline import CANDIDATES, PIPELINE, TOKENS
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.blocks import PLACEHOLDER, is_block
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.dead_letters import erase_dead_letters, read_dead_letters
from tagstream_services.runtime.kafka.inner_format import writes_blocks
from tagstream_services.runtime.kafka.producer import Producer
from tests.kafka.pipeline import TOY, Pipeline, eventually, fresh_cluster, fresh_settings, lags, post


def commit_an_offset(cluster, group, topic):
    with closing(KafkaConsumer(**clients.options(cluster.settings, 30), group_id=group)) as consumer:
        consumer.assign(partitions := cluster.partitions(topic, 1))
        consumer.commit({partitions[0]: OffsetAndMetadata(0, "", -1)})


def test_a_topic_that_another_group_reads_keeps_the_released_form(kafka, caplog):
    (cluster := fresh_cluster(kafka)).create_topics(30)
    theirs = f"analytics-{cluster.settings.topic_prefix}"
    commit_an_offset(cluster, theirs, "tokens")
    commit_an_offset(cluster, cluster.settings.group("learner"), "candidates")
    assert (writes_blocks(cluster, TOKENS), writes_blocks(cluster, CANDIDATES)) == (False, True)
    assert [record.groups for record in caplog.records if "for each post" in record.message] == [[theirs]]
    assert writes_blocks(Cluster(replace(cluster.settings, inner_format="blocks"), PIPELINE), TOKENS)


def test_an_erasure_removes_the_dead_blocks_that_may_hold_the_post(kafka):
    def block(site, *ids):
        events = [post(post_id, site=site) for post_id in ids]
        return PLACEHOLDER + TokenBlock(events=events, words=ids).SerializeToString()

    cluster = fresh_cluster(kafka)
    values = {
        b"forum/1": block("forum", "1", "erased"),
        b"forum/2": block("forum", "2", "3"),
        b"forum/4": block("forum", "4", "5")[:-1],
        b"other/6": block("other", "6", "erased")[:-1],
    }
    letters = [
        DeadLetter(service="scorer", topic=cluster.settings.topic("tokens"), offset=offset, key=key, value=value)
        for offset, (key, value) in enumerate(values.items())
    ]
    for letter in letters:
        letter.time_ms = now_ms()
    with Producer(cluster, 30) as producer:
        topic = cluster.settings.topic("dead-letters")
        producer.send_records([(topic, 0, letter.key, letter.SerializeToString()) for letter in letters])
    erase_dead_letters(cluster, Selection("forum", post="erased"), ())
    assert [letter.key for letter in read_dead_letters(cluster)] == [b"forum/2", b"other/6"]


@pytest.mark.whole_stack
def test_an_upgrade_with_a_backlog_on_both_topics_keeps_each_posts_order(kafka, tmp_path):
    def edit(number, **wanted_lags):
        pipeline.send(post(n, f"edit {number}") for n in range(300))
        eventually(lambda: lags(pipeline.cluster) == {"tokenizer": 0, "scorer": 0} | wanted_lags)

    with Pipeline(tmp_path, fresh_settings(kafka, inner_format="records"), TOY) as pipeline:
        tokenizer, scorer = pipeline.start("tokenizer", "scorer")
        edit(0, decider=300, learner=300)
        scorer.stop()
        edit(1, scorer=300, decider=300, learner=300)
        tokenizer.stop()
        assert len({Tokens.FromString(one.value).event.id for one in pipeline.records("tokens")}) == 300
        assert len({Candidates.FromString(one.value).tokens.event.id for one in pipeline.records("candidates")}) == 300

        pipeline.settings = replace(pipeline.settings, inner_format="auto")
        pipeline.start("tokenizer", "scorer")
        edit(2, decider=900, learner=900)
        for topic, in_blocks in ("tokens", 300), ("candidates", 600):
            assert sum(is_block(record.value) for record in pipeline.records(topic)) == in_blocks
        decider, _ = pipeline.start("decider", "learner")
        pipeline.drain()

        results = pipeline.results("default")
        for n in map(str, range(300)):
            assert [one.event.text for one in results if one.event.id == n] == ["edit 0", "edit 1", "edit 2"]
        entries = pipeline.store.entries(ModelId("default"), list(map(str, range(300))))
        assert [entry.text for entry in entries.values()] == ["edit 2"] * 300
        assert decider.metric("tagstream_messages_total") == decider.metric("tagstream_latency_seconds_count") == 900
        assert read_dead_letters(pipeline.cluster) == []
