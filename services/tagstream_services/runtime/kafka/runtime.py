"""The Kafka runtime as its clients see it: the services run elsewhere."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from tagstream.erasure import Selection
from tagstream.errors import InvalidSetting, ServerRefused, Unavailable
from tagstream.ledger import Owner, site_of
from tagstream.messages_pb2 import Event, Result
from tagstream.stores.base import Store
from tagstream_services.monitoring.counters import Timeline
from tagstream_services.monitoring.faults import BackgroundTasks
from tagstream_services.runtime.base import Activity, Runtime
from tagstream_services.runtime.kafka.activity import ActivityPoller
from tagstream_services.runtime.kafka.backed_up_store import BackedUpStore
from tagstream_services.runtime.kafka.cluster import PATIENCE_SECONDS, Cluster
from tagstream_services.runtime.kafka.dead_letters import erase_dead_letters
from tagstream_services.runtime.kafka.history import History
from tagstream_services.runtime.kafka.producer import Producer
from tagstream_services.runtime.kafka.replay import KafkaReplay
from tagstream_services.runtime.kafka.waiting import wait_for_sink
from tagstream_services.runtime.step_runner import SiteFaults
from tagstream_services.runtime.steps import Context, Topic

_STALLED_SECONDS = 3  # without progress, after which an erasure no longer waits for the services


class KafkaRuntime(Runtime):
    name, redelivers = "kafka", True
    store: BackedUpStore

    def __init__(self, cluster: Cluster, store: Store, other_copies: Callable[[str], list[str]] = lambda _: []) -> None:
        assert isinstance(store, BackedUpStore)
        super().__init__(cluster.pipeline, Context(store))
        self._cluster, self._producer, self._activity = cluster, Producer(cluster), ActivityPoller(cluster)
        self._other_copies = other_copies

    def send(self, topic: Topic, messages: Sequence[Any]) -> SiteFaults:
        faults = SiteFaults()
        for site in {message.site for message in messages} if self._cluster.membership else ():
            try:
                self._check_writable(site)
            except (InvalidSetting, Unavailable) as error:
                faults[site] = fault = InvalidSetting(str(error))
                fault.site = site
        self._producer.send(topic, [one for one in messages if one.site not in faults] if faults else messages)
        return faults

    def wait_until_handled(self, patience: float | None = None) -> None:
        self._cluster.wait_until_handled(patience := patience or PATIENCE_SECONDS)
        for sink in (service for service in self.pipeline.services if not (service.writes or service.optional)):
            ends = {where.partition: span.stop for where, span in self._cluster.spans(sink.reads.name).items()}
            wait_for_sink(self.store, sink, ends, patience)

    def unhandled_events(self, site: str) -> Iterable[Event]:
        """Nothing tells which events wait between two services, so while any do, this is the site's whole history."""
        with suppress(Unavailable):
            self.wait_until_handled(_STALLED_SECONDS)
            if not any(site in progress.held_sites for progress in self._cluster.progress().values()):
                return ()
        return History(self._cluster, site)

    def send_erasures(self, events: Sequence[Event]) -> None:
        for event, arrival in zip(events, self._producer.arrivals_of(self.pipeline.posts, events), strict=True):
            event.arrival.CopyFrom(arrival)

    def erase_dead_letters(self, selection: Selection, posts: Container[str]) -> list[str]:
        try:
            erase_dead_letters(self._cluster, selection, posts)
        except ServerRefused as error:
            return [f"Dead letters were not erased: {error}"]
        return []

    def describe_other_copies(self, site: str) -> list[str]:
        return self._other_copies(site)

    def describe_retention(self) -> list[str]:
        stays = self._cluster.longest_stays() or {"its topics": "for as long as they are set to"}
        places = "; ".join(f"on {topics} {stay}" for topics, stay in stays.items())
        return [f"Kafka keeps the events that were sent: {places}. --retention-days shortens that."]

    def start_background(self, tasks: BackgroundTasks) -> None:
        self.store.keep_in_sync(tasks)

    def activity(self, timeline: Timeline | None, unsent: int) -> Activity:
        return self._activity.latest()

    def close(self) -> None:
        self._producer.close()
        super().close()

    def _replay(self, owner: Owner, name: str, batches: Iterator[list[Event]]) -> Iterator[Sequence[Result]]:
        assert owner == site_of(owner), "the services send a site's posts to all its models"

        def checked() -> Iterator[list[Event]]:
            for batch in batches:
                self._check_writable(site_of(owner))
                yield batch

        return KafkaReplay(self._cluster, self.store, site_of(owner), name).run(checked())

    def _check_writable(self, site: str) -> None:
        """A long replay or a connector may outlast the site's stay in this group."""
        if self._cluster.membership:
            self._cluster.membership.check(site, writing=True)
