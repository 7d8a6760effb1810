"""The embedded runtime: one process calls the steps in turn."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Answer, Event, Result
from tagstream.stores.base import Store
from tagstream_services import metrics
from tagstream_services.decider import Decider
from tagstream_services.learner import entries_by_site
from tagstream_services.live.recorder import Recorder
from tagstream_services.publisher.results import publish
from tagstream_services.runtime import Runtime, as_replayed
from tagstream_services.scorer import Scorer
from tagstream_services.tokenizer import Tokenizer

T = TypeVar("T")


class EmbeddedRuntime(Runtime):
    """Several processes may share one store: each follows what the others learn.

    With `only`, events go to that model of their site, whether or not it serves.
    """

    def __init__(self, store: Store, only: str | None = None) -> None:
        super().__init__(store)
        self._only, self._tokenizer = only, Tokenizer(store, only=only)
        self._scorer, self._decider = Scorer(store, self.replicas), Decider(store)
        self._recorder = Recorder(store)
        self._turn = threading.Lock()

    def process(self, events: Sequence[Event]) -> list[Result]:
        """Score the events, then learn them and queue their results, both durably."""
        arrival, seconds = time.time(), dict[str, float]()

        def timed(step: str, work: Callable[[], T]) -> T:
            started = time.perf_counter()
            made = work()
            seconds[step] = time.perf_counter() - started
            metrics.BATCH_SECONDS.labels(step).observe(seconds[step])
            metrics.MESSAGES.labels(step).inc(len(events))
            return made

        with self._turn:
            tokens = timed("tokenizer", lambda: self._tokenizer(events))
            candidates = timed("scorer", lambda: self._scorer(tokens))
            results = timed("decider", lambda: self._decider(candidates))
            of_sites = [] if self._only else results  # one model's results are not the site's
            sizes = self._recorder.observe(of_sites, arrival)  # before the learner erases a deleted post's traces
            timed("learner", lambda: self.store.learn(entries_by_site(candidates)))
            timed("publisher", lambda: publish(self.store, of_sites))
            self._recorder.spend(sizes, seconds)
        return results

    def send(self, events: Sequence[Event]) -> None:
        self.process(events)

    def publish_answers(self, answers: Sequence[Answer]) -> None:
        publish(self.store, answers=answers)

    def share_weights(self) -> None:
        """Store what the decider has learned in its last second of work, and that second's live figures."""
        with self._turn:
            self._decider.share()
            self._recorder.write()

    def close(self) -> None:
        with suppress(Unavailable):  # a second of training is not worth hiding the error that ends the run
            self.share_weights()
        super().close()

    def _learned(self, site: str) -> int:
        return self.store.size(self._only).posts if self._only else super()._learned(site)

    def _replay(self, events: Iterable[Event], batch_size: Callable[[], int]) -> Iterator[list[Result]]:
        remaining, name = iter(events), uuid.uuid4().hex
        while batch := list(islice(remaining, batch_size())):
            yield self.process([as_replayed(event, name) for event in batch])
        self.share_weights()
