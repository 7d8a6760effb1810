"""The embedded runtime: one process calls the steps in turn."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event, Result
from tagstream.stores.base import Store
from tagstream_services.decider import Decider
from tagstream_services.learner import entries_by_site
from tagstream_services.runtime import Runtime
from tagstream_services.scorer import Scorer
from tagstream_services.tokenizer import Tokenizer


class EmbeddedRuntime(Runtime):
    """Several processes may share one store: each follows what the others learn."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._tokenizer, self._scorer, self._decider = Tokenizer(store), Scorer(store, self.replicas), Decider(store)
        self._turn = threading.Lock()

    def process(self, events: Sequence[Event]) -> list[Result]:
        """Score the events, then learn them durably."""
        with self._turn:
            candidates = self._scorer(self._tokenizer(events))
            results = self._decider(candidates)
            self.store.learn(entries_by_site(candidates))
        return results

    def send(self, events: Sequence[Event]) -> None:
        self.process(events)

    def share_weights(self) -> None:
        """Store what the decider has learned in its last second of work."""
        with self._turn:
            self._decider.share()

    def close(self) -> None:
        with suppress(Unavailable):  # a second of training is not worth hiding the error that ends the run
            self.share_weights()
        super().close()

    def _replay(self, events: Iterable[Event], batch_size: Callable[[], int]) -> Iterator[list[Result]]:
        remaining = iter(events)
        while batch := list(islice(remaining, batch_size())):
            yield self.process(batch)
        self.share_weights()
