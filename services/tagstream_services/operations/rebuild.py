"""Building a second model beside the one that serves, comparing the two, switching, and dropping one."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, repeat
from typing import Any

from tagstream.errors import InvalidSetting
from tagstream.evaluation.scorecard import Scorecard
from tagstream.ledger import ModelId, has_content_of, is_learned
from tagstream.messages_pb2 import (
    ORIGIN_LIVE,
    ORIGIN_UNSPECIFIED,
    Arrival,
    Entry,
    Event,
    Result,
    Suggestion,
    TextSettings,
)
from tagstream.stores.base import DOCUMENTS, Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.suggestions import Suggestions
from tagstream.tag_fields import separate_machine_tags
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.operations.differences import differing_posts
from tagstream_services.pipeline import PIPELINE, REBUILD_PIPELINE
from tagstream_services.runtime.base import Runtime
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import LARGEST_BATCH, Context
from tagstream_services.runtime.suggester import Suggester
from tagstream_services.sites.aliases import resolve_aliases
from tagstream_services.sites.imports import check_no_import, forget_import, unfinished_import
from tagstream_services.sites.models import TEXT, SiteModels, new_model, replace_models, serving_model, site_models
from tagstream_services.sites.settings import merged, put_text_settings, text_settings
from tagstream_services.sites.weights import StoredWeights

# For changes that came by no topic. Origins do not order two replayed ones, so these put a file's rows before what the
# serving model holds already, and both before all that comes during the rebuild.
_FROM_A_FILE, _KNOWN_ALREADY = Arrival(time_ms=0), Arrival(time_ms=1)
_REPLAY = "rebuild"
_GRACE_SECONDS = 1.5  # for a batch that another process is handling, and a decider's last weights


def both_models(store: Store, site: str) -> tuple[ModelId, ModelId]:
    check_no_import(store, site)
    serving, standby = site_models(store, site)
    if standby is None:
        raise InvalidSetting(f"site {site} has no standby model: `tagstream rebuild start` makes one")
    return serving, standby


def add_standby(
    store: Store,
    site: str,
    settings: TextSettings,
    standby: ModelId | None = None,
    also: Mapping[str, bytes] | None = None,
) -> ModelId:
    """Add a new, empty model, and `also` these documents. Every event that is learned after this call goes to it."""
    if (models := site_models(store, site)).standby:
        raise InvalidSetting(f"site {site} has a standby model already: `tagstream rebuild drop` removes it")
    added = standby or new_model(site)
    store.transact(lambda transaction: put_text_settings(transaction, added, settings))
    replace_models(store, models, SiteModels(models.serving, added), also)
    return added


def start(store: Store, site: str, wanted: TextSettings) -> ModelId:
    """The standby, with the serving model's settings but for those wanted. One that fits is built further."""
    check_no_import(store, site)
    serving, standby = site_models(store, site)
    current = text_settings(store, standby or serving)
    settings = merged(current or DEFAULT_TEXT_SETTINGS, wanted)
    if standby is None or settings != current:
        standby = add_standby(store, site, settings)
    for page in LedgerFollower(store, serving).pages():  # or an old file would bring deleted posts back
        unlearned = [entry for entry in page.entries if not is_learned(entry)]
        for entry in unlearned:
            if not entry.HasField("arrival"):
                entry.arrival.CopyFrom(_KNOWN_ALREADY)
        store.write(entries={standby: unlearned})
    return standby


def learn_history(store: Store, standby: ModelId, events: Iterable[Event]) -> Iterator[Sequence[Result]]:
    """Score and learn past events in this process, which trains the model's decider too.

    Events from Kafka keep their origin and arrival. Those without an arrival are taken for the rows of a file.
    """

    def placed(remaining: Iterator[Event]) -> Iterator[Event]:
        while batch := list(islice(remaining, LARGEST_BATCH)):
            rows = [event for event in batch if not event.HasField("arrival")]
            served = store.entries(serving_model(store, standby.site), [row.id for row in rows])
            for row in rows:
                _place_row(row, served.get(row.id))
            yield from batch

    return EmbeddedRuntime(REBUILD_PIPELINE, Context(store)).replay(standby, placed(iter(events)))


def _place_row(row: Event, served: Entry | None) -> None:
    """A row that says what the serving model holds stands for that change, with its origin, arrival and version.

    Any row gets the served url and author that it lacks, or an erasure would no longer find the author's posts.
    """
    if served and (served.url or served.author) and not row.deleted:
        row.url, row.author = row.url or served.url, row.author or served.author
    if served is None or not has_content_of(served, row) or (row.HasField("version") and row.version != served.version):
        row.replay = _REPLAY
        row.arrival.CopyFrom(_FROM_A_FILE)
        return
    row.replay = "" if served.origin == ORIGIN_LIVE else _REPLAY
    row.overwrites = served.origin == ORIGIN_UNSPECIFIED
    row.arrival.CopyFrom(served.arrival if served.HasField("arrival") else _KNOWN_ALREADY)
    if served.HasField("version"):
        row.version = served.version
    if served.rejected_tags.names and not row.HasField("rejected_tags"):
        row.rejected_tags.CopyFrom(served.rejected_tags)


def differences(store: Store, site: str) -> set[str]:
    return differing_posts(store, *both_models(store, site))


def switch(store: Store, site: str, *, force: bool = False) -> None:
    """Let the standby serve, and the model that served go on learning as the standby."""
    serving, standby = both_models(store, site)
    if not force and (posts := differences(store, site)):
        raise InvalidSetting(
            f"the two models differ in {len(posts):,} posts, such as {min(posts)!r}: give the standby those posts"
            " as they are now, with `tagstream rebuild start FILE` or by sending them again, or switch with --force"
        )
    replace_models(store, SiteModels(serving, standby), SiteModels(standby, serving))


def drop_standby(runtime: Runtime, site: str, *, wait: bool = True) -> bool:
    """Erase every model of the site but the one that serves, so also what an interrupted call or import has left.

    Says whether there was any. With `wait`, messages that name such a model are scored by it first.
    """
    store, first = runtime.store, ModelId(site)
    importing = unfinished_import(store, site)
    serving, standby = models = site_models(store, site)
    if standby:
        replace_models(store, models, SiteModels(serving))
    unused = {model for model in store.models() if model.site == site} - {serving}
    if store.document(first, TEXT) is None and not store.size(first).posts:  # only the site's own records list it
        unused.discard(first)
    if unused and wait:
        runtime.wait_until_handled()
        time.sleep(_GRACE_SECONDS)
    for model in unused - set(site_models(store, site)):  # a new rebuild may have started
        store.drop(model)
        store.write(records={(model, DOCUMENTS): {TEXT: None, **StoredWeights().as_records()}})
    if importing:
        forget_import(store, site, importing)
    return bool(unused or standby)


class Comparison:
    """Tests both models on the same posts. It keeps them as they were, so posts learned later are still a fair test."""

    def __init__(self, store: Store, site: str) -> None:
        self._store, self._site, context, models = store, site, Context(store), both_models(store, site)
        self._sides = {role: (Suggester(PIPELINE, context), Scorecard()) for role in ("serving", "standby")}
        ledgers, self._known = [LedgerFollower(store, model) for model in models], set[str]()
        self._note_learned(ledgers)  # also before loading, for the posts that are deleted just after it
        for _ in range(2):  # the second round is quick, so neither model is much fresher than the other
            for (suggester, _scorecard), model in zip(self._sides.values(), models, strict=True):
                suggester.refresh(site, model)
        self._note_learned(ledgers)
        self._language = context.replicas[models[0]].model.language
        self._tested: set[str] = set()
        self._learned = 0

    def add(self, events: Iterable[Event]) -> None:
        """Test each tagged post once, unless either model has learned it."""
        fair = filter(self._is_fair_test, events)
        while batch := list(islice(fair, LARGEST_BATCH)):
            texts, bodies, categories = zip(*[(event.text, event.body, event.category) for event in batch], strict=True)
            for suggester, scorecard in self._sides.values():
                offered = suggester.suggest(self._site, texts, bodies=bodies, categories=categories)
                results = list(map(_held_out_result, batch, offered, repeat(self._language)))
                scorecard.add(resolve_aliases(self._store, self._site, results))

    def figures(self) -> dict[str, Any]:
        sides = {role: scorecard.figures() for role, (_, scorecard) in self._sides.items()}
        return {"tested": sides["serving"]["tested"], "already_learned": self._learned} | {
            role: {name: side[name] for name in ("precision_at_1", "recall_at_5")} for role, side in sides.items()
        }

    def _note_learned(self, ledgers: Iterable[LedgerFollower]) -> None:
        pages = (page for ledger in ledgers for page in ledger.pages())
        self._known.update(entry.id for page in pages for entry in page.entries if is_learned(entry))

    def _is_fair_test(self, event: Event) -> bool:
        separate_machine_tags(event, self._language)
        if event.deleted or not event.tags.names or event.id in self._tested:
            return False
        if event.id in self._known:
            self._learned += 1
            return False
        self._tested.add(event.id)
        return True


def _held_out_result(event: Event, offered: Suggestions, language: str) -> Result:
    suggestions = [Suggestion(tag=s.tag, confidence=s.confidence, selected=s.selected) for s in offered]
    return Result(event=event, held_out=True, suggestions=suggestions, language=language)
