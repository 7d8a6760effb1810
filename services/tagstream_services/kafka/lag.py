"""How far each service is behind, as seen from outside, so also while it is not running."""

from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.services import SERVICES
from tagstream_services.kafka.settings import KafkaSettings


def lags(settings: KafkaSettings) -> dict[str, int]:
    """The messages that wait for each service. Services commit once a second, so this may be that much too high.

    An optional service is listed once it has run.
    """
    waiting = {name: 0 for name, service in SERVICES.items() if not service.optional}
    with clients.admin(settings) as admin:
        counts = topics.partition_counts(admin, settings)
        for name, service in SERVICES.items():
            for part, reader in {name: service, **service.also}.items():
                if reader.reads not in counts:
                    continue
                group = settings.group(part)
                committed = admin.list_group_offsets(group)[group]
                if not (committed or name in waiting):
                    continue
                partitions = topics.partitions(settings, reader.reads, counts[reader.reads])
                for partition, span in topics.spans(admin, partitions).items():
                    done = committed[partition].offset if partition in committed else 0
                    waiting[name] = waiting.get(name, 0) + len(range(max(done, span.start), span.stop))
    return waiting
