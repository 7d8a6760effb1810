"""Building a second model beside the one that serves, comparing the two, switching, and dropping one."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from tagstream.errors import InvalidSetting
from tagstream.evaluation.scorecard import Scorecard
from tagstream.ledger import ModelId, is_learned
from tagstream.messages_pb2 import Arrival, Event, Result, Suggestion, TextSettings
from tagstream.stores.base import DOCUMENTS, Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.suggestions import Suggestions
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.pipeline import PIPELINE, REBUILD_PIPELINE
from tagstream_services.runtime.base import Runtime
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import LARGEST_BATCH, Context
from tagstream_services.runtime.suggester import Suggester
from tagstream_services.sites.models import SiteModels, new_model, replace_models, site_models
from tagstream_services.sites.settings import TEXT, merged, put_text_settings, text_settings
from tagstream_services.sites.weights import StoredWeights

# For events that came by no topic. These put a file's rows before the deletions that are known already, and both
# before any live event.
_FROM_A_FILE, _KNOWN_ALREADY = Arrival(time_ms=0), Arrival(time_ms=1)
_GRACE_SECONDS = 1.5  # for a batch that another process is handling, and a decider's last weights


def both_models(store: Store, site: str) -> tuple[ModelId, ModelId]:
    serving, standby = site_models(store, site)
    if standby is None:
        raise InvalidSetting(f"site {site} has no standby model: `tagstream rebuild start` makes one")
    return serving, standby


def add_standby(store: Store, site: str, settings: TextSettings) -> ModelId:
    """Add a new, empty model. Every event that is tokenized after this call goes to it too."""
    if (models := site_models(store, site)).standby:
        raise InvalidSetting(f"site {site} has a standby model already: `tagstream rebuild drop` removes it")
    standby = new_model(site)
    store.transact(lambda transaction: put_text_settings(transaction, standby, settings))
    replace_models(store, models, SiteModels(models.serving, standby))
    return standby


def start(store: Store, site: str, wanted: TextSettings) -> ModelId:
    """The standby, with the serving model's settings but for those wanted. One that fits is built further."""
    serving, standby = site_models(store, site)
    current = text_settings(store, standby or serving)
    settings = merged(current or DEFAULT_TEXT_SETTINGS, wanted)
    if standby is None or settings != current:
        standby = add_standby(store, site, settings)
    for page in LedgerFollower(store, serving).pages():  # or an old file would bring deleted posts back
        tombstones = [entry for entry in page.entries if not is_learned(entry)]
        for tombstone in tombstones:
            if not tombstone.HasField("arrival"):
                tombstone.arrival.CopyFrom(_KNOWN_ALREADY)
        store.write(entries={standby: tombstones})
    return standby


def learn_history(store: Store, standby: ModelId, events: Iterable[Event]) -> Iterator[Sequence[Result]]:
    """Score and learn past events in this process, which trains the model's decider too. Live events win."""

    def dated(event: Event) -> Event:
        if not event.HasField("arrival"):
            event.arrival.CopyFrom(_FROM_A_FILE)
        return event

    return EmbeddedRuntime(REBUILD_PIPELINE, Context(store)).replay(standby, map(dated, events))


def differences(store: Store, site: str) -> set[str]:
    """The posts that only one of the two models has learned, or that they hold with other tags or versions."""
    copies = [(LedgerFollower(store, model), dict[str, int | None]()) for model in both_models(store, site)]

    def differing() -> set[str]:
        for ledger, posts in copies:
            for page in ledger.pages():
                if page.from_scratch:
                    posts.clear()
                posts.update((e.id, hash((e.version, *e.tags.names)) if is_learned(e) else None) for e in page.entries)
        (_, one), (_, other) = copies
        return {post for post in one.keys() | other if one.get(post) != other.get(post)}

    # A live write between the readings of the two ledgers is a difference that the next reading does not find.
    found = differing()
    for _ in range(3):
        found = found and found & differing()
    return found


def switch(store: Store, site: str, *, force: bool = False) -> None:
    """Let the standby serve, and the model that served go on learning as the standby."""
    serving, standby = both_models(store, site)
    if not force and (posts := differences(store, site)):
        raise InvalidSetting(
            f"the two models differ in {len(posts):,} posts, such as {min(posts)!r}: give the standby the missing"
            " history with `tagstream rebuild start`, or switch with --force"
        )
    replace_models(store, SiteModels(serving, standby), SiteModels(standby, serving))


def drop_standby(runtime: Runtime, site: str) -> bool:
    """Erase every model of the site but the one that serves, so also what an interrupted call has left.

    Says whether there was any.
    """
    store, first = runtime.store, ModelId(site)
    serving, standby = models = site_models(store, site)
    if standby:
        replace_models(store, models, SiteModels(serving))
    unused = {model for model in store.models() if model.site == site} - {serving}
    if store.document(first, TEXT) is None and not store.size(first).posts:  # only the site's own records list it
        unused.discard(first)
    if not unused:
        return standby is not None
    runtime.wait_until_handled()  # messages that name the dropped model would write to it again
    time.sleep(_GRACE_SECONDS)
    for model in unused - set(site_models(store, site)):  # a new rebuild may have started
        store.drop(model)
        store.write(records={(model, DOCUMENTS): {TEXT: None, **StoredWeights().as_records()}})
    return True


class Comparison:
    """Tests both models on the same posts. It keeps them as they were, so posts learned later are still a fair test."""

    def __init__(self, store: Store, site: str) -> None:
        self._site, context, models = site, Context(store), both_models(store, site)
        self._sides = {role: (Suggester(PIPELINE, context), Scorecard()) for role in ("serving", "standby")}
        for _ in range(2):  # the second round is quick, so neither model is much fresher than the other
            for (suggester, _scorecard), model in zip(self._sides.values(), models, strict=True):
                suggester.refresh(site, model)
        self._models = [context.replicas[model].model for model in models]
        self._tested: set[str] = set()
        self._learned = 0

    def add(self, events: Iterable[Event]) -> None:
        """Test each tagged post once, unless either model has learned it."""
        fair = filter(self._is_fair_test, events)
        while batch := list(islice(fair, LARGEST_BATCH)):
            for suggester, scorecard in self._sides.values():
                offered = suggester.suggest(self._site, [event.text for event in batch])
                scorecard.add(map(_held_out_result, batch, offered))

    def figures(self) -> dict[str, Any]:
        sides = {role: scorecard.figures() for role, (_, scorecard) in self._sides.items()}
        return {"tested": sides["serving"]["tested"], "already_learned": self._learned} | {
            role: {name: side[name] for name in ("precision_at_1", "recall_at_5")} for role, side in sides.items()
        }

    def _is_fair_test(self, event: Event) -> bool:
        if event.deleted or not event.tags.names or event.id in self._tested:
            return False
        if any(event.id in model for model in self._models):
            self._learned += 1
            return False
        self._tested.add(event.id)
        return True


def _held_out_result(event: Event, offered: Suggestions) -> Result:
    suggestions = [Suggestion(tag=s.tag, confidence=s.confidence, selected=s.selected) for s in offered]
    return Result(event=event, held_out=True, suggestions=suggestions)
