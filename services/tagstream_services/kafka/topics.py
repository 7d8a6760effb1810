"""The topics: how they are set up, and reading a stretch of one."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec

from tagstream.errors import InvalidInput, Unavailable
from tagstream_services.kafka import clients
from tagstream_services.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 1024 * 1024
_DAY_MS = 24 * 3600 * 1000
# Left to a broker's defaults, these could drop unread messages, refuse our batches or use a codec that we lack.
_PASSING = {
    "retention.ms": str(7 * _DAY_MS),
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "compression.type": "uncompressed",
    "max.message.bytes": str(MAX_RECORD_BYTES),
}

TOPICS = {
    "posts": {
        # The broker's clock decides which of two events is the later.
        "message.timestamp.type": "LogAppendTime",
        # Redis is rebuilt from here. Compaction would keep a stale version in place of the one that stands.
        "retention.ms": "-1",
        "retention.bytes": "-1",
        "cleanup.policy": "delete",
        # Whatever codec a site writes with, we can read it, and the broker's size limit holds for the plain bytes.
        "compression.type": "uncompressed",
    },
    "tokens": _PASSING,
    "candidates": _PASSING,
    "suggestions": _PASSING,
    "questions": _PASSING,
    "answers": _PASSING,
    "dead-letters": _PASSING | {"retention.ms": str(30 * _DAY_MS), "max.message.bytes": str(4 * MAX_RECORD_BYTES)},
}


def create_topics(settings: KafkaSettings, timeout: float = clients.TIMEOUT) -> int:
    """Create the topics that are missing, and return how many partitions each has. `posts` sets that number."""
    with clients.admin(settings, timeout) as admin:
        counts = partition_counts(admin, settings)
        count = counts.get("posts", settings.partitions)
        if uneven := uneven_topics(settings, {"posts": count} | counts):
            raise InvalidInput(uneven[0])
        layout = {"num_partitions": count, "replication_factor": settings.replication or -1}
        for name in TOPICS:
            if name not in counts:
                with suppress(errors.TopicAlreadyExistsError):  # services start together
                    admin.create_topics({settings.topic(name): layout | {"configs": TOPICS[name]}})
        if len(counts) < len(TOPICS):
            admin.wait_for_topics([settings.topic(name) for name in TOPICS], timeout_ms=timeout * 1000)
    return count


def partition_counts(admin: KafkaAdminClient, settings: KafkaSettings) -> dict[str, int]:
    """By short name, for the topics that exist."""
    names = {settings.topic(name): name for name in TOPICS}
    found = admin.describe_topics(list(names))
    return {names[topic["name"]]: len(topic["partitions"]) for topic in found if topic["partitions"]}


def uneven_topics(settings: KafkaSettings, counts: Mapping[str, int]) -> list[str]:
    """A line for each topic whose number of partitions is not that of `posts`."""
    return [
        f"topic {settings.topic(name)} has {count} partitions and {settings.topic('posts')}"
        f" has {counts['posts']}: give all of Tagstream's topics the same number"
        for name in TOPICS
        if (count := counts.get(name)) and count != counts["posts"]
    ]


def unsafe_posts(admin: KafkaAdminClient, settings: KafkaSettings) -> list[str]:
    """A broker that creates topics by itself gives `posts` its own defaults, if a site writes before we start."""
    topic = settings.topic("posts")
    try:
        described = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)], config_filter="all")
    except errors.AuthorizationError:
        return []
    return [
        f"topic {topic} has {name}={found['value']}: set it to {wanted}"
        for name, found in described["topic"][topic].items()
        if (wanted := TOPICS["posts"].get(name)) and found["value"] != wanted
    ]


def warn_of_unsafe_posts(settings: KafkaSettings) -> None:
    with clients.admin(settings) as admin:
        for fault in unsafe_posts(admin, settings):
            log.warning("%s", fault)


def partitions(settings: KafkaSettings, name: str, count: int) -> list[TopicPartition]:
    return [TopicPartition(settings.topic(name), number) for number in range(count)]


def spans(admin: KafkaAdminClient, wanted: list[TopicPartition]) -> dict[TopicPartition, range]:
    """The offsets that each partition still holds."""
    first, end = (
        admin.list_partition_offsets(dict.fromkeys(wanted, spec)) for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
    )
    return {partition: range(first[partition].offset, end[partition].offset) for partition in wanted}


def read_spans(reader: KafkaConsumer, wanted: Mapping[TopicPartition, range]) -> Iterator[list[Any]]:
    """The records at these offsets, in batches of one partition each."""
    for partition, span in wanted.items():
        clients.start_at(reader, {partition: span.start})
        position, moved_at = span.start, time.monotonic()
        while position < span.stop:
            fetched = reader.poll(timeout_ms=100).get(partition, [])
            if records := [record for record in fetched if record.offset < span.stop]:
                yield records
            # Not the last record's offset: a transaction's markers take up offsets too.
            if (reached := reader.position(partition, timeout_ms=clients.TIMEOUT * 1000) or 0) > position:
                position, moved_at = reached, time.monotonic()
            elif time.monotonic() - moved_at > 2 * clients.TIMEOUT:
                raise Unavailable(f"Kafka has stopped delivering {partition.topic}")
