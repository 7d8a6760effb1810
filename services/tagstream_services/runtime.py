"""What both runtimes offer to the command line, the gateway and the Python API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from tagstream.messages_pb2 import Answer, Event, Result
from tagstream.stores.base import Store
from tagstream_services.models import serving
from tagstream_services.replica import Replicas
from tagstream_services.suggester import Suggester

LARGEST_BATCH = 500


def as_replayed(event: Event, replay: str) -> Event:
    marked = Event()
    marked.CopyFrom(event)
    marked.replay = replay
    return marked


class Runtime(ABC):
    def __init__(self, store: Store) -> None:
        self.store = store
        self.replicas = Replicas(store)
        self.suggester = Suggester(store, self.replicas)

    def replay(
        self, site: str, events: Iterable[Event], at_hand: Callable[[], int] = lambda: LARGEST_BATCH
    ) -> Iterator[list[Result]]:
        """Score and then learn a site's events, and yield the results of each batch, in order, once it is learned.

        A post cannot profit from others of its own batch, so batches stay at about 2% of what has been learned.
        `at_hand` says how many events can be had without waiting, and a batch waits for no more than its first.
        """
        learned = self._learned(site)

        def batch_size() -> int:
            return max(1, min(learned // 50, LARGEST_BATCH, at_hand()))

        for results in self._replay(events, batch_size):
            learned += len(results)
            yield results

    def _learned(self, site: str) -> int:
        return self.store.size(serving(self.store, site)).posts

    @abstractmethod
    def _replay(self, events: Iterable[Event], batch_size: Callable[[], int]) -> Iterator[list[Result]]: ...

    @abstractmethod
    def send(self, events: Sequence[Event]) -> None:
        """Return once the events are durable. After `Unavailable`, send them again. Safe across threads."""

    @abstractmethod
    def publish_answers(self, answers: Sequence[Answer]) -> None:
        """Return once the answers, each with its site, are durably on their way to the webhook. As safe as `send`."""

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
