"""Reading a site's past from the `posts` topic, outside any consumer group."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from operator import attrgetter

from kafka import TopicPartition

from tagstream.errors import InvalidPost, InvalidSetting
from tagstream.messages_pb2 import Event
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.record_groups import decode


class History:
    """A site's events with their original arrivals, oldest first, as far as the topic went when this was made.

    The times are the broker's, in milliseconds: `since` is the first that is wanted, `until` the first that is not.
    `position` counts the records that have been read, of any site, up to `size`.
    """

    def __init__(self, cluster: Cluster, site: str, since: int | None = None, until: int | None = None) -> None:
        self._cluster, self._settings, self._site = cluster, cluster.settings, site
        self._topic = self._settings.topic(cluster.pipeline.posts.name)
        self.spans = cluster.spans(cluster.pipeline.posts.name)
        if not self.spans:
            raise InvalidSetting(f"Kafka at {self._settings.servers} has no topic {self._topic}")
        if since is not None:
            self.spans = {p: range(offset, self.spans[p].stop) for p, offset in self._offsets_at(since).items()}
        if until is not None:
            self.spans = {p: range(self.spans[p].start, offset) for p, offset in self._offsets_at(until).items()}
        self.position = 0

    def __str__(self) -> str:
        return f"site {self._site} on {self._topic} at {self._settings.servers}"

    @property
    def size(self) -> int:
        return sum(map(len, self.spans.values()))

    def since_then(self) -> "History":
        """What has come since this one was made."""
        later = History(self._cluster, self._site)
        later.spans = {p: range(self.spans.get(p, range(0)).stop, span.stop) for p, span in later.spans.items()}
        return later

    def erasures(self) -> dict[str, Event]:
        """By post, its last erasure, also if that came after `until`."""
        whole = History(self._cluster, self._site)
        whole.spans = {p: range(self.spans.get(p, span).start, span.stop) for p, span in whole.spans.items()}
        return {event.id: event for event in whole if event.erased}

    def __iter__(self) -> Iterator[Event]:
        with ExitStack() as readers:
            opened = {p: readers.enter_context(clients.reader(self._settings)) for p in self.spans if self.spans[p]}
            partitions = [chain.from_iterable(clients.read_spans(opened[p], {p: self.spans[p]})) for p in opened]
            for record in heapq.merge(*partitions, key=attrgetter("timestamp")):
                self.position += 1
                with suppress(InvalidPost):  # the tokenizer has made a dead letter of it
                    event, _ = decode(record, self._cluster.pipeline.posts)
                    if event.site == self._site:
                        yield event

    def _offsets_at(self, time_ms: int) -> dict[TopicPartition, int]:
        with clients.reader(self._settings) as reader:
            found = reader.offsets_for_times(dict.fromkeys(self.spans, max(0, time_ms)))
        return {p: min(found[p].offset, span.stop) if found[p] else span.stop for p, span in self.spans.items()}
