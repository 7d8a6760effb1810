"""The embedded runtime: one process calls the steps in turn, and passes each batch on in memory."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import Any

from tagstream.errors import Unavailable
from tagstream.evaluation.scorecard import ratio
from tagstream.ledger import Owner
from tagstream.messages_pb2 import Event, Result
from tagstream_services.monitoring import metrics
from tagstream_services.monitoring.counters import Timeline
from tagstream_services.monitoring.faults import BackgroundTasks
from tagstream_services.monitoring.recorder import SizeExporter
from tagstream_services.runtime.background_refresh import UPDATE_SECONDS
from tagstream_services.runtime.base import Activity, Runtime, ServiceLoad
from tagstream_services.runtime.batches import Batch, PostBatch
from tagstream_services.runtime.step_runner import SYNC_SECONDS, SiteFaults, StepRunner
from tagstream_services.runtime.steps import Context, Pipeline, Topic


class EmbeddedRuntime(Runtime):
    """Several processes may share one store: each follows what the others learn."""

    name, redelivers = "embedded", False

    def __init__(self, pipeline: Pipeline, context: Context) -> None:
        super().__init__(pipeline, context)
        self._runners = {service: StepRunner(service, context) for service in pipeline.services}
        self._lock = threading.RLock()
        self._sync_at = 0.0

    def send(self, topic: Topic, messages: Sequence[Any]) -> SiteFaults:
        by_site, faults = defaultdict(list), SiteFaults()
        for message in messages:
            by_site[message.site].append(message)
        self._run(topic, [topic.batch.from_messages(of_site) for of_site in by_site.values()], faults)
        if topic == self.pipeline.posts:
            # So that the very next request sees the posts. They are durable even if this fails or takes long.
            start, sites = self.context.sites.updates.start, by_site.keys() - faults
            wait([start(site, self, partial(self.suggester.refresh, site)) for site in sites], UPDATE_SECONDS)
        return faults

    def process(self, posts: PostBatch) -> Sequence[Result]:
        """Score the posts, then learn them and queue their results, both durably. A fault of the site is raised."""
        faults = SiteFaults()
        outputs = self._run(self.pipeline.posts, [posts], faults)
        if faults:
            raise faults[posts.site]
        return outputs[self.pipeline.results][0].to_messages()

    def sync(self) -> None:
        """Store what the steps keep in memory for a second: the decider's weights and the live figures."""
        with self._lock:
            self._sync_at = time.monotonic() + SYNC_SECONDS
            for runner in self._runners.values():
                runner.sync()

    def wait_until_handled(self, patience: float | None = None) -> None:
        """`send` has done all the work when it returns."""

    def start_background(self, tasks: BackgroundTasks) -> None:
        tasks.repeat("store the weights and live figures", self.sync, SYNC_SECONDS)
        tasks.repeat("export the sites' sizes", SizeExporter(self.store, "gateway").export, SYNC_SECONDS)
        for service in self.pipeline.services:
            self._runners[service].load_in_background()
            tasks.enter_context(service.step.background(self.context))

    def evict_sites(self) -> None:
        with self._lock:
            super().evict_sites()

    def activity(self, timeline: Timeline | None, unsent: int) -> Activity:
        """From whichever process handles the site's events. Nothing waits between steps, only before the first."""
        if timeline is None:
            return Activity()
        rate, latest, loads = timeline.rate(), timeline.latest(), list[ServiceLoad]()
        for service in self.pipeline.downstream(self.pipeline.posts):
            seconds = ratio(latest[f"seconds/{service.name}"], latest["timed"])
            loads.append(
                ServiceLoad(service.name, "flowing" if rate else "idle", rate, 0 if loads else unsent, 0, seconds)
            )
        return Activity(loads)

    def close(self) -> None:
        with suppress(Unavailable):  # a second of training is not worth hiding the error that ends the run
            self.sync()
        super().close()

    def _replay(self, owner: Owner, name: str, batches: Iterator[list[Event]]) -> Iterator[Sequence[Result]]:
        for events in batches:
            yield self.process(PostBatch.from_messages(events, owner))
        self.sync()

    def _run(self, topic: Topic, batches: list[Batch[Any]], faults: SiteFaults) -> dict[Topic, list[Batch[Any]]]:
        """Pass one batch for each site through every service that it reaches. Returns what came to each topic."""
        arrival, on_topic, seconds = time.time(), {topic: batches}, dict[str, float]()
        sizes = {batch.site: len(batch.subjects()) for batch in batches}
        with self._lock:
            if time.monotonic() >= self._sync_at:
                self.sync()
            for service in self.pipeline.downstream(topic):
                runner, inputs, started = self._runners[service], on_topic[service.reads], time.perf_counter()
                if service.writes:
                    outputs = (runner.transform(batch, faults, arrival) for batch in inputs)
                    on_topic[service.writes] = [output for output in outputs if output]
                else:
                    runner.write(inputs, faults)
                seconds[service.name] = time.perf_counter() - started
                metrics.BATCH_SECONDS.labels(service.name).observe(seconds[service.name])
                metrics.MESSAGES.labels(service.name).inc(sum(sizes[site] for site in sizes.keys() - faults))
            if self.pipeline.results in on_topic:
                self._record_seconds(sizes, seconds)
        return on_topic

    def _record_seconds(self, sizes: dict[str, int], seconds: dict[str, float]) -> None:
        """Divide each service's time among the sites, by their numbers of events."""
        recorders, total = self._runners[self.pipeline.scoring_path()[-1]].recorders, sum(sizes.values())
        for site in sizes.keys() & recorders:
            recorders[site].observe_seconds(sizes[site], {name: t * sizes[site] / total for name, t in seconds.items()})
