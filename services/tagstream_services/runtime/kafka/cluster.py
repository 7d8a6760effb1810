"""A pipeline's topics and consumer groups: setting them up, and what the brokers can tell about the services."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec

from tagstream.errors import InvalidSetting, ServerRefused, Unavailable
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.runtime.kafka.retention import DAY_MS, RETENTION_KEYS, limited, longest_stay
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.site_groups import Membership
from tagstream_services.runtime.steps import Pipeline, Service

DEAD_LETTERS, SETTINGS = "dead-letters", "settings"
MAX_RECORD_BYTES = 1024 * 1024
PATIENCE_SECONDS = 60.0  # for a service that makes no progress
MAX_LETTER_BYTES = 4 * MAX_RECORD_BYTES

# Left to a broker's defaults, these could drop unread messages, refuse our batches or spend time on compressing them.
_TOPIC_CONFIG = {
    "retention.ms": str(7 * DAY_MS),
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    "compression.type": "uncompressed",
    "max.message.bytes": str(MAX_RECORD_BYTES),
}
_DEAD_LETTERS_CONFIG = _TOPIC_CONFIG | {
    "retention.ms": str(30 * DAY_MS),
    "max.message.bytes": str(MAX_LETTER_BYTES),
}
POSTS_CONFIG = {
    # The broker's clock decides which of two events is the later.
    "message.timestamp.type": "LogAppendTime",
    # Redis is rebuilt from here. Compaction would keep a stale version in place of the one that wins.
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
}
_SETTINGS_CONFIG = {"cleanup.policy": "compact"}
# A topic that exists already is checked for the above only.
_NEW_POSTS_CONFIG = POSTS_CONFIG | {
    "compression.type": "uncompressed",  # so the size limit holds for the plain bytes
    "max.message.bytes": str(3 * MAX_RECORD_BYTES // 2),  # room for an Event with the largest body
}
MAX_SETTING_BYTES = 4 * MAX_RECORD_BYTES
_NEW_SETTINGS_CONFIG = _SETTINGS_CONFIG | {
    "max.compaction.lag.ms": str(7 * DAY_MS),  # so replaced secrets go
    "max.message.bytes": str(MAX_SETTING_BYTES),
    "segment.bytes": str(MAX_SETTING_BYTES),  # the topic is read whole, and its last segment is never compacted
}

Spans = dict[TopicPartition, range]  # the offsets that each partition holds


class Progress(NamedTuple):
    """Of a service, by its committed offsets. Services commit once a second, so it may be that much out of date."""

    done: int = 0
    waiting: int = 0
    held_sites: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ServicesReport:
    """Each is by service. A killed instance counts until its session times out."""

    lag: dict[str, int]
    instances: dict[str, int]
    held_sites: dict[str, list[str]]
    warnings: list[str]


class Cluster:
    """Each call connects anew, unless it is given an `admin` client. Topics go by their names without the prefix."""

    def __init__(self, settings: KafkaSettings, pipeline: Pipeline, membership: Membership | None = None) -> None:
        self.membership = membership  # None if these topics are for any site
        self.settings, self.pipeline, self._posts = settings, pipeline, pipeline.posts.name
        configs = {topic.name: _TOPIC_CONFIG for topic in pipeline.topics}
        configs |= {self._posts: _NEW_POSTS_CONFIG, DEAD_LETTERS: _DEAD_LETTERS_CONFIG, SETTINGS: _NEW_SETTINGS_CONFIG}
        self.configs = {name: limited(config, settings.retention_days) for name, config in configs.items()}

    def id(self) -> str:
        with clients.admin(self.settings) as admin:
            return str(admin.describe_cluster()["cluster_id"])

    def create_topics(self, timeout: float = clients.TIMEOUT) -> int:
        """Create the topics that are missing, and return how many partitions each has. `posts` sets that number.

        With `retention_days`, the topics that exist get that retention too.
        """
        with clients.admin(self.settings, timeout) as admin:
            counts = self.partition_counts(admin)
            count = counts.get(self._posts, self.settings.partitions)
            if uneven := self._uneven_topics({self._posts: count} | counts):
                raise InvalidSetting(uneven[0])
            for name, config in self.configs.items():
                if name not in counts:
                    layout = {"num_partitions": 1 if name == SETTINGS else count, "configs": config}
                    layout["replication_factor"] = self.settings.replication or -1
                    with suppress(errors.TopicAlreadyExistsError):  # services start together
                        admin.create_topics({self.settings.topic(name): layout})
            if len(counts) < len(self.configs):
                admin.wait_for_topics(list(map(self.settings.topic, self.configs)), timeout_ms=timeout * 1000)
            if self.settings.retention_days is not None:
                self._apply_retention(admin, counts)
        return count

    def longest_stays(self) -> dict[str, str]:
        """By the names of topics with posts' text, how long they keep it. Empty if the brokers will not tell."""
        with clients.admin(self.settings) as admin:
            try:
                found = self._found_configs(admin, self.partition_counts(admin).keys() - {SETTINGS})
            except errors.AuthorizationError:
                return {}
        topics = defaultdict(list)
        for name in filter(found.__contains__, self.configs):
            topics[longest_stay(found[name])].append(name)
        return {", ".join(names): stay for stay, names in topics.items()}

    def partition_counts(self, admin: KafkaAdminClient) -> dict[str, int]:
        """For the topics that exist."""
        names = {self.settings.topic(name): name for name in self.configs}
        found = admin.describe_topics(list(names))
        return {names[topic["name"]]: len(topic["partitions"]) for topic in found if topic["partitions"]}

    def partitions(self, topic: str, count: int) -> list[TopicPartition]:
        return [TopicPartition(self.settings.topic(topic), number) for number in range(count)]

    def spans(self, topic: str, admin: KafkaAdminClient | None = None) -> Spans:
        """Empty if the topic does not exist."""
        with self._admin(admin) as admin:
            return topic_spans(admin, self.settings.topic(topic))

    @clients.awaiting_groups
    def committed(self, service: Service, admin: KafkaAdminClient | None = None) -> dict[TopicPartition, Position]:
        with self._admin(admin) as admin, clients.translating_errors(self.settings):
            offsets = admin.list_group_offsets(group := self.settings.group(service.name))[group]
        return {partition: Position.committed(found.offset, found.metadata) for partition, found in offsets.items()}

    def progress(self) -> dict[str, Progress]:
        """By process, also while it is not running. An optional one is listed once it has run."""
        found = {service.process: Progress() for service in self.pipeline.services if not service.optional}
        with clients.admin(self.settings) as admin:
            for service in self.pipeline.services:
                spans = self.spans(service.reads.name, admin)
                committed = self.committed(service, admin) if spans else {}
                if committed or service.process in found:
                    done, waiting, held = found.get(service.process, Progress())
                    found[service.process] = Progress(
                        done + sum(position.offset for position in committed.values()),
                        waiting + _waiting(spans, committed),
                        held.union(*(position.held.keys() - position.loading for position in committed.values())),
                    )
        return found

    def wait_until_handled(self, patience: float = PATIENCE_SECONDS, also: Collection[str] = ()) -> None:
        """Return once each service has passed what its topic holds when its turn comes.

        An optional one is waited for only if `also` names its process.
        """
        for service in self.pipeline.services:
            spans = {} if service.optional and service.process not in also else self.spans(service.reads.name)
            least, deadline = None, 0.0
            while spans and (waiting := _waiting(spans, self.committed(service))):
                if waiting != least:
                    least, deadline = waiting, time.monotonic() + patience
                elif time.monotonic() > deadline:
                    raise no_progress(service.name, patience)
                time.sleep(0.1)

    @clients.awaiting_groups
    def check_services(self) -> ServicesReport:
        """Which services run, how far behind they are, and what is set up wrongly."""
        progress, settings = self.progress(), self.settings
        with clients.admin(settings) as admin:
            counts = self.partition_counts(admin)
            if self._posts not in counts:
                fault = f"Kafka has no topic {settings.topic(self._posts)}: start the services, or check --topic-prefix"
                return ServicesReport(dict.fromkeys(progress, 0), dict.fromkeys(progress, 0), {}, [fault])
            warnings = self._uneven_topics(counts) + self.unsafe_settings(admin)
            names = dict.fromkeys(service.process for service in self.pipeline.services)
            groups = admin.describe_groups(list(map(settings.group, names)))
        members = {name: len(groups[settings.group(name)]["members"]) for name in names}
        instances = {name: count for name, count in members.items() if count or name in progress}
        for name, count in instances.items():
            if not count:
                warnings.append(f"the {name} is not running: start it with `tagstream run {name}`")
            elif count > (most := counts[self._posts]):
                warnings.append(f"the {name} has {count} instances, and partitions for only {most} of them")
        lag = {name: progress.get(name, Progress()).waiting for name in instances}
        held = {name: sorted(found.held_sites) for name, found in progress.items() if found.held_sites}
        return ServicesReport(lag, instances, held, warnings)

    def unsafe_settings(self, admin: KafkaAdminClient | None = None) -> list[str]:
        """A broker that creates topics by itself gives `posts` its own defaults, if a site writes before we start."""
        checked = {self._posts: POSTS_CONFIG, SETTINGS: _SETTINGS_CONFIG}
        with self._admin(admin) as admin:
            try:
                found = self._found_configs(admin, checked.keys() & self.partition_counts(admin))
            except errors.AuthorizationError:
                return []
        return [
            f"topic {self.settings.topic(topic)} has {key}={value}: set it to {wanted}"
            + ", or give every service and command the same --retention-days" * (key == "retention.ms")
            for topic in sorted(found)
            for key, value in found[topic].items()
            if key in checked[topic] and value != (wanted := self.configs[topic][key])
        ]

    def _found_configs(self, admin: KafkaAdminClient, topics: Collection[str]) -> dict[str, dict[str, str]]:
        resources = [ConfigResource(ConfigResourceType.TOPIC, self.settings.topic(topic)) for topic in topics]
        found = admin.describe_configs(resources, config_filter="all")["topic"] if topics else {}
        return {
            topic: {key: one["value"] for key, one in found[self.settings.topic(topic)].items()} for topic in topics
        }

    def _apply_retention(self, admin: KafkaAdminClient, topics: Collection[str]) -> None:
        for name, found in self._found_configs(admin, topics).items():
            wanted = {key: value for key, value in self.configs[name].items() if key in RETENTION_KEYS}
            if not wanted.items() <= found.items():
                resource = ConfigResource(ConfigResourceType.TOPIC, topic := self.settings.topic(name), wanted)
                if (answer := admin.alter_configs([resource], raise_on_unknown=False)["topic"][topic]) != "OK":
                    raise ServerRefused(f"Kafka refused to change the retention of topic {topic}: {answer}")

    def _uneven_topics(self, counts: Mapping[str, int]) -> list[str]:
        """A line for each topic whose number of partitions is not that of `posts`."""
        return [
            f"topic {self.settings.topic(name)} has {count} partitions and {self.settings.topic(self._posts)}"
            f" has {counts[self._posts]}: give all of Tagstream's topics the same number"
            for name in self.configs
            if name != SETTINGS and (count := counts.get(name)) and count != counts[self._posts]
        ]

    def _admin(self, given: KafkaAdminClient | None) -> AbstractContextManager[KafkaAdminClient]:
        return nullcontext(given) if given else clients.admin(self.settings)


def topic_spans(admin: KafkaAdminClient, topic: str) -> Spans:
    """Takes the topic's full name. Empty if it does not exist."""
    count = sum(len(found["partitions"]) for found in admin.describe_topics([topic]))
    if not (partitions := [TopicPartition(topic, number) for number in range(count)]):
        return {}
    specs = OffsetSpec.EARLIEST, OffsetSpec.LATEST
    first, end = (admin.list_partition_offsets(dict.fromkeys(partitions, spec)) for spec in specs)
    return {partition: range(first[partition].offset, end[partition].offset) for partition in partitions}


def no_progress(service: str, seconds: float) -> Unavailable:
    return Unavailable(f"the {service} has made no progress for {seconds:.0f} s: check that it is running, and its log")


def _waiting(spans: Spans, committed: Mapping[TopicPartition, Position]) -> int:
    """All that follows a loading site's first record counts, since only reading it would tell whose it is."""
    starts = {p: max(committed.get(p, Position()).awaited_from, span.start) for p, span in spans.items()}
    return sum(len(range(starts[p], span.stop)) for p, span in spans.items())
