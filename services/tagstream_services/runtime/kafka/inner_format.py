"""Whether a service writes blocks, or a record for each post, which is what other programs can read."""

import logging
from contextlib import suppress

from kafka import errors

from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.steps import Topic

log = logging.getLogger(__name__)


def writes_blocks(cluster: Cluster, topic: Topic) -> bool:
    """Unless it is told which, a service writes blocks only to a topic that no other program is known to read."""
    if cluster.settings.inner_format != "auto":
        return cluster.settings.inner_format == "blocks"
    if groups := other_readers(cluster, topic):
        log.warning(
            "writing a record for each post, which is slower than blocks, since other consumer groups read the topic",
            extra={"topic": cluster.settings.topic(topic.name), "groups": groups},
        )
    return not groups


@clients.awaiting_groups
def other_readers(cluster: Cluster, topic: Topic) -> list[str]:
    """The consumer groups, besides ours, that have offsets in the topic. Only those that we may describe."""
    settings = cluster.settings
    ours = {settings.group(service.name) for service in cluster.pipeline.services}
    with clients.admin(settings) as admin, suppress(errors.AuthorizationError):
        partitions = cluster.partitions(topic.name, cluster.partition_counts(admin).get(topic.name, 0))
        groups = {one["group_id"] for one in admin.list_groups() if one["protocol_type"] in ("", "consumer")} - ours
        try:
            offsets = admin.list_group_offsets(dict.fromkeys(groups, partitions)) if groups and partitions else {}
        except errors.AuthorizationError:  # one forbidden group fails the whole request
            offsets = {}
            for group in groups:
                with suppress(errors.AuthorizationError):
                    offsets |= admin.list_group_offsets({group: partitions})
        return sorted(group for group, found in offsets.items() if any(one.offset >= 0 for one in found.values()))
    return []
