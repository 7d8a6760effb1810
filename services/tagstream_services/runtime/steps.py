"""What a step is, and how steps and topics are declared as a pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from tagstream.ledger import ModelId, Owner, site_of
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import Store, Transaction
from tagstream.text.settings import with_defaults
from tagstream_services.runtime.batches import Batch
from tagstream_services.runtime.loaded_sites import LoadedSites
from tagstream_services.sites.replicas import Replicas
from tagstream_services.sites.weights import WeightsRevisions

LARGEST_BATCH = 500
# Between small batches. Each costs milliseconds, so without a pause, light steps would take the CPU from heavy ones.
PAUSE_SECONDS = 0.02

In = TypeVar("In", bound=Batch[Any])
Out = TypeVar("Out", bound=Batch[Any])


@dataclass
class Context:
    """What the steps of one process share."""

    store: Store
    text_defaults: TextSettings = field(default_factory=lambda: with_defaults(TextSettings()))  # for a new site
    answer_model: Path | None = None
    # False while the process's sinks have yet to read again what the store may have lost. It may block.
    caught_up: Callable[[], bool] = lambda: True

    def __post_init__(self) -> None:
        self.replicas = Replicas(self.store)
        self.sites = LoadedSites(self.store, self.replicas)
        self.weights_revisions = WeightsRevisions(self.store)
        self.seen_text_settings: dict[str, TextSettings] = {}  # by site, to put back if the store is wiped


class Step:
    """One service's work. A runtime makes an instance for each site or model that owns a batch.

    What a step raises decides what becomes of the batch. `InvalidPost`: that post is a dead letter, and the others are
    offered again. `InvalidSetting` or `DamagedState`: the site's posts wait, and other sites go on. `Unavailable`: the
    batch is offered again.
    """

    uses_store: ClassVar[bool] = True
    follows: ClassVar[tuple[str, ...]] = ()  # the parts of a site whose change calls for `sync`, as notices name them
    loads_model: ClassVar[bool] = False  # so `refresh` and `sync` can take minutes
    memory: ClassVar[int] = 2000  # about what an instance takes, in bytes, without a replica

    def __init__(self, context: Context, owner: Owner) -> None:
        self.context, self.store, self.owner, self.site = context, context.store, owner, site_of(owner)

    @property
    def model(self) -> ModelId:
        """For a step whose batches belong to a model."""
        assert isinstance(self.owner, ModelId)
        return self.owner

    @classmethod
    def warm_up(cls, context: Context) -> None:
        """Do what would delay a service's first batch."""

    @classmethod
    def background(cls, context: Context) -> AbstractContextManager[object]:
        """Work that goes on beside the batches, for as long as a server runs."""
        return nullcontext()

    def refresh(self) -> None:
        """Read from the store what the next batch needs."""

    def sync(self) -> None:
        """Called within about a second of a batch or of a change to what it `follows`, and before it is discarded."""

    @property
    def is_settled(self) -> bool:
        """Until it is, `sync` is called again each second."""
        return True


class Transform(Step, ABC, Generic[In, Out]):
    @abstractmethod
    def __call__(self, batch: In, /) -> Out:
        """One output for each input, in order. For `suggest` it works from memory, also while the store is down."""


class Sink(Step, ABC, Generic[In]):
    @abstractmethod
    def __call__(self, batch: In, transaction: Transaction, /) -> None:
        """Add the batch's effects to the transaction. The same batch may come again, and must then change nothing."""


@dataclass(frozen=True)
class Topic:
    name: str
    batch: type[Batch[Any]]


@dataclass(frozen=True)
class Service:
    """A step and its topics. On Kafka it is a consumer group of this name."""

    name: str
    step: type[Transform[Any, Any]] | type[Sink[Any]]
    reads: Topic
    writes: Topic | None = None  # a transform's output
    positions: str = ""  # the table in which a sink stores its offsets, in the same write as its work
    recovery: "Service | None" = None  # redoes a sink's work from another topic, if its own has expired
    optional: bool = False  # a deployment may do without it
    runs_in: "Service | None" = None  # the service whose process it shares
    largest_batch: int = LARGEST_BATCH
    pause_seconds: float = PAUSE_SECONDS  # between small batches, unless a replay waits for them

    @property
    def process(self) -> str:
        return (self.runs_in or self).name


@dataclass(frozen=True)
class Pipeline:
    posts: Topic  # where sites write
    results: Topic  # where each post's suggestions come out
    services: tuple[Service, ...]  # each after the one whose output it reads

    @property
    def topics(self) -> list[Topic]:
        return list(dict.fromkeys(topic for one in self.services for topic in (one.reads, one.writes) if topic))

    def downstream(self, topic: Topic) -> list[Service]:
        """The services that a batch on this topic reaches, in order."""
        reached: list[Service] = []
        for service in self.services:
            if service.reads == topic or any(service.reads == earlier.writes for earlier in reached):
                reached.append(service)
        return reached

    def scoring_path(self) -> list[Service]:
        """The services that lead from `posts` to `results`."""
        writers, path = {service.writes: service for service in self.services}, list[Service]()
        topic = self.results
        while topic != self.posts:
            path.insert(0, writers[topic])
            topic = path[0].reads
        return path
