"""The scorer's step: tokens in, candidates with their features out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tagstream.errors import DamagedState
from tagstream.ledger import Owner, is_learned
from tagstream.messages_pb2 import ABSTENTION_NONE, Event, TextSettings
from tagstream.model.model import Model
from tagstream.stores.base import LEDGER
from tagstream.warm_up import compile_kernels
from tagstream_services.monitoring import metrics
from tagstream_services.runtime.batches import CandidateBatch, CandidateColumns, TokenBatch
from tagstream_services.runtime.steps import Context, Transform
from tagstream_services.sites.policy import site_policy
from tagstream_services.sites.settings import text_settings


class Scorer(Transform[TokenBatch, CandidateBatch]):
    """Catches up with the ledger before each batch, so it lacks only what the learner has yet to write."""

    follows = (LEDGER,)
    loads_model = True

    def __init__(self, context: Context, owner: Owner) -> None:
        super().__init__(context, owner)
        self._replica = context.replicas[self.model]
        self._settings: TextSettings | None = None

    @classmethod
    def warm_up(cls, context: Context) -> None:
        compile_kernels()
        metrics.SCORER_BEHIND.labels("scorer").set_function(context.replicas.behind)

    def refresh(self) -> None:
        self._settings = settings = text_settings(self.store, self.model)
        self._replica.catch_up(settings.language if settings else None, site_policy(self.store, self.site))

    def sync(self) -> None:
        self._replica.catch_up()
        self.context.sites.resize(self.site)

    @property
    def is_settled(self) -> bool:
        """`behind` falls to 0 only in a call that finds nothing."""
        return not (self._replica.has_work_ahead or self._replica.behind)

    def __call__(self, tokens: TokenBatch) -> CandidateBatch:
        if (settings := self._settings) and tokens.settings != settings:  # made before a new site's settings changed
            tokens = replace(tokens, settings=settings, analyses=tokens.posts.analyzed(settings), received=())
        events = tokens.posts.events
        learned = self._learned(events) if events else set()
        with self._replica.lock:
            model = self._replica.model
            shortlist = model.score(tokens.analyses)
            held_out = list(_held_out(model, events, learned)) if events else []
            columns = CandidateColumns(model.tags.names, *shortlist, held_out)
        for post, event in enumerate(events):
            if event.deleted:  # it has no text, which is no reason to abstain
                shortlist.abstentions[post] = ABSTENTION_NONE
        return CandidateBatch(tokens, columns)

    def _learned(self, events: Sequence[Event]) -> set[str]:
        """The model has no other of these posts, unless it has learned that one just now."""
        posts = [event.id for event in events if not event.deleted]
        try:
            stored = self.store.entries(self.model, posts)
        except DamagedState:  # the learner reports it, and suggestions go on
            return set(posts)
        learned = {post for post, entry in stored.items() if is_learned(entry)}
        if len(learned) < len(stored) and not self._replica.follow():  # one may have been deleted just now
            return set(stored)
        return learned


def _held_out(model: Model, events: Sequence[Event], learned: set[str]) -> Iterator[bool]:
    """Whether each event is an honest test: its post is not learned, and had no tags earlier in the batch."""
    for event in events:
        if event.deleted:
            yield False
            continue
        yield (post := event.id) not in learned and not model.is_recent(post)
        if event.HasField("tags"):
            learned.add(post)
