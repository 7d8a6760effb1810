"""How far each service is behind, as seen from outside, so also while it is not running."""

from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.services import SERVICES
from tagstream_services.kafka.settings import KafkaSettings


def lags(settings: KafkaSettings) -> dict[str, int]:
    """The messages that wait for each service. Services commit once a second, so this may be that much too high."""
    waiting = dict.fromkeys(SERVICES, 0)
    with clients.admin(settings) as admin:
        counts = topics.partition_counts(admin, settings)
        for name, service in SERVICES.items():
            if service.reads in counts:
                group = settings.group(name)
                committed = admin.list_group_offsets(group)[group]
                partitions = topics.partitions(settings, service.reads, counts[service.reads])
                for partition, span in topics.spans(admin, partitions).items():
                    done = committed[partition].offset if partition in committed else 0
                    waiting[name] += len(range(max(done, span.start), span.stop))
    return waiting
