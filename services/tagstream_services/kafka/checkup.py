"""What the broker can tell about a deployment: which services run, and what is set up wrongly."""

from dataclasses import dataclass

from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.lag import lags
from tagstream_services.kafka.services import SERVICES
from tagstream_services.kafka.settings import KafkaSettings


@dataclass(frozen=True)
class Checkup:
    """`lag` and `instances` name the same services. A killed instance counts until its session times out."""

    lag: dict[str, int]
    instances: dict[str, int]
    warnings: list[str]


@clients.awaiting_groups
def check_up(settings: KafkaSettings) -> Checkup:
    waiting = lags(settings)
    with clients.admin(settings) as admin:
        counts = topics.partition_counts(admin, settings)
        if "posts" not in counts:
            missing = f"Kafka has no topic {settings.topic('posts')}: start the services, or check --topic-prefix"
            return Checkup(waiting, dict.fromkeys(waiting, 0), [missing])
        warnings = topics.uneven_topics(settings, counts) + topics.unsafe_posts(admin, settings)
        groups = admin.describe_groups([settings.group(name) for name in SERVICES])
    members = {name: len(groups[settings.group(name)]["members"]) for name in SERVICES}
    instances = {name: count for name, count in members.items() if count or name in waiting}
    for name, count in instances.items():
        if not count:
            warnings.append(f"the {name} is not running: start it with `tagstream run {name}`")
        elif count > counts["posts"]:
            warnings.append(f"the {name} has {count} instances, and partitions for only {counts['posts']} of them")
    return Checkup({name: waiting.get(name, 0) for name in instances}, instances, warnings)
