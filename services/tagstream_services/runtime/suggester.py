"""Suggestions on request: the pipeline's steps from posts to results, run in this process, with nothing learned."""

import threading
from collections.abc import Sequence
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from tagstream.events import DEFAULT_LIMIT, Content
from tagstream.learning_cost import estimated_cost
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Event
from tagstream.stores.base import attributed_to
from tagstream.suggestions import Suggestions
from tagstream_services.runtime.background_refresh import SiteLoading
from tagstream_services.runtime.batches import PostBatch
from tagstream_services.runtime.steps import LARGEST_BATCH, Context, Pipeline, Step
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.replica import Replica
from tagstream_services.sites.settings import text_settings

# In the units of `estimated_cost`, where a title's 500 take about 0.1 ms.
ENCODER_COST = 50_000
_CHARACTER_COST = 4


class _LoadedSteps(dict[str, list[Any]]):
    """By site."""

    def __missing__(self, site: str) -> NoReturn:
        raise SiteLoading(site)  # it was evicted after the caller had seen it loaded


class Suggester:
    """Safe across threads. Only `refresh` reads the store, so `suggest` goes on while the store is down."""

    def __init__(self, pipeline: Pipeline, context: Context) -> None:
        self._services, self._context = pipeline.scoring_path(), context
        self._steps = _LoadedSteps()
        self._latest: dict[str, list[Any]] = {}  # also those that failed to load, for the next try to go on from
        self._replicas: dict[str, Replica | None] = {}  # by site, the one that its steps use
        self._revisions: dict[str, object] = {}  # by site, the store's at the last refresh
        self._has_encoder: dict[str, bool] = {}  # by site
        self._refreshing = WeakValueDictionary[str, threading.Lock]()  # by site, while any thread holds or awaits it
        self._finding_lock = threading.Lock()
        context.sites.holders.add(self)

    def is_loaded(self, site: str) -> bool:
        return site in self._steps

    def refresh(self, site: str, model: ModelId | None = None) -> None:
        """Load the site, or catch up with it. `model` overrides the site's choice.

        After a switch of models, the old one answers until the new one is loaded.
        """
        revision, replica = (self._context.store.revision(), model), self._replicas.get(site)
        if revision == self._revisions.get(site) and not (replica and replica.refit_is_due):
            return
        with self._lock_of(site), attributed_to(site):
            model, steps = model or serving_model(self._context.store, site), self._latest.get(site)
            if not steps or steps[0].owner != model:
                steps = self._latest[site] = [service.step(self._context, model) for service in self._services]
            try:
                for step in steps:
                    step.refresh()
                settings = text_settings(self._context.store, model) or self._context.text_defaults
                self._has_encoder[site] = bool(settings.encoder)
                self._replicas[site] = self._context.replicas.loaded.get(model)
                self._steps[site], self._revisions[site] = steps, revision
            finally:
                self._context.sites.resize(site)

    def loaded_replica(self, site: str) -> Replica | None:
        """Unlike `replica`, this does not count as a use of the site."""
        return self._replicas.get(site)

    def replica(self, site: str) -> Replica:
        """That of a loaded site, with its policy."""
        self._context.sites.use(site)
        return self._context.replicas[self._steps[site][0].owner]

    def sites(self) -> list[str]:
        """Those that are loaded, or have begun to."""
        return list(self._latest)

    def steps(self, site: str) -> set[Step]:
        return {*self._steps.get(site, ()), *self._latest.get(site, ())}

    def release(self, site: str) -> None:
        """A site that is being refreshed stays."""
        if (lock := self._lock_of(site)).acquire(blocking=False):
            for by_site in self._revisions, self._steps, self._latest, self._replicas, self._has_encoder:
                by_site.pop(site, None)
            lock.release()

    def _lock_of(self, site: str) -> threading.Lock:
        with self._finding_lock:
            return self._refreshing.setdefault(site, threading.Lock())

    def cost(self, event: Event) -> int:
        """The event's `estimated_cost`, plus those of encoding it and of unlearning the post that it replaces.

        It never blocks.
        """
        replica = self._replicas.get(event.site)
        encoding = 0 if event.deleted else self._encoder_cost(event.site)
        return estimated_cost(event) + encoding + (replica.model.unlearning_cost(event.id) if replica else 0)

    def request_cost(self, site: str, content: Content) -> int:
        """About what suggesting for one post costs, in the units of `cost`. It never blocks."""
        return _CHARACTER_COST * sum(map(len, content)) + self._encoder_cost(site)

    def _encoder_cost(self, site: str) -> int:
        return ENCODER_COST if self._has_encoder.get(site, self._context.text_defaults.encoder) else 0

    def suggest(
        self,
        site: str,
        texts: Sequence[str],
        chosen: Sequence[Sequence[str]] | None = None,
        *,
        bodies: Sequence[str] = (),
        categories: Sequence[str] = (),
        rejected: Sequence[Sequence[str]] = (),
        limit: int = DEFAULT_LIMIT,
        explain: bool = False,
        blocking: bool = True,
    ) -> list[Suggestions]:
        """`chosen` holds, for each text, the tags that it already has. The other lists are by text too, or empty.

        The site must be loaded, and the arguments must have passed `content_from_json` and `check_suggest_options`.
        Unless `blocking`, it raises `BlockingIOError` while the site's model is being changed.
        """
        self._context.sites.use(site)
        steps, suggestions = self._steps[site], list[Suggestions]()
        replica = None if blocking else self._replicas.get(site)
        if replica and not replica.changing.acquire(blocking=False):
            raise BlockingIOError
        try:
            for start in range(0, len(texts), LARGEST_BATCH):
                part = slice(start, start + LARGEST_BATCH)
                batch: Any = PostBatch(
                    steps[0].owner,
                    texts[part],
                    (),
                    chosen and chosen[part],
                    limit,
                    explain,
                    bodies[part],
                    categories[part],
                    rejected[part],
                )
                for step in steps:
                    batch = step(batch)
                suggestions += batch.suggestions
        finally:
            if replica:
                replica.changing.release()
        return suggestions
