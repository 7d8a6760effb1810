"""How far each service is behind, as seen from outside, so also while it is not running."""

from typing import NamedTuple

from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.services import SERVICES
from tagstream_services.kafka.settings import KafkaSettings


class Progress(NamedTuple):
    done: int = 0
    waiting: int = 0


def lags(settings: KafkaSettings) -> dict[str, int]:
    """The messages that wait for each service. Services commit once a second, so this may be that much too high.

    An optional service is listed once it has run.
    """
    return {name: reached.waiting for name, reached in progress(settings).items()}


@clients.awaiting_groups
def progress(settings: KafkaSettings) -> dict[str, Progress]:
    """As `lags`, with how many messages each service has behind it."""
    found = {name: Progress() for name, service in SERVICES.items() if not service.optional}
    with clients.admin(settings) as admin:
        counts = topics.partition_counts(admin, settings)
        for name, service in SERVICES.items():
            for part, reader in {name: service, **service.also}.items():
                if reader.reads not in counts:
                    continue
                group = settings.group(part)
                committed = admin.list_group_offsets(group)[group]
                if not (committed or name in found):
                    continue
                partitions = topics.partitions(settings, reader.reads, counts[reader.reads])
                for partition, span in topics.spans(admin, partitions).items():
                    done = committed[partition].offset if partition in committed else 0
                    left, so_far = len(range(max(done, span.start), span.stop)), found.get(name, Progress())
                    found[name] = Progress(so_far.done + done, so_far.waiting + left)
    return found
