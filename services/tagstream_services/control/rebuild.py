"""Building a second model beside the one that serves, switching between the two, and dropping one."""

import time
from collections.abc import Iterable, Iterator

from tagstream.errors import InvalidInput
from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Arrival, Entry, Event, Result, TextSettings
from tagstream.stores.base import Store
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.control.ledger_reader import LedgerReader
from tagstream_services.documents import TEXT, WEIGHTS, model_settings, text_settings
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.models import Models, models, new_model, site_of, swap_models

# The embedded runtime has no arrivals of its own. These put a file's rows before the deletions that are known
# already, and both before any live event.
_FROM_A_FILE, _KNOWN_ALREADY = Arrival(time_ms=0), Arrival(time_ms=1)
_GRACE_SECONDS = 1.5  # for a batch in another process's hand, and a decider's last weights


def both_models(store: Store, site: str) -> tuple[str, str]:
    serving, standby = models(store, site)
    if standby is None:
        raise InvalidInput(f"site {site} has no standby model: `tagstream rebuild start` makes one")
    return serving, standby


def add_standby(store: Store, site: str, settings: TextSettings) -> str:
    """Name a new, empty model. Every event that is tokenized after this call goes to it too."""
    serving, standby = models(store, site)
    if standby:
        raise InvalidInput(f"site {site} has a standby model already: `tagstream rebuild drop` removes it")
    Analyzer(settings)  # refuses what it cannot work with
    store.swap(standby := new_model(site), TEXT, None, settings.SerializeToString())
    swap_models(store, site, Models(serving), Models(serving, standby))
    return standby


def start(store: Store, site: str, wanted: TextSettings) -> str:
    """The standby, with the serving model's settings but for those wanted. One that fits is built further."""
    serving, standby = models(store, site)
    current = model_settings(store, standby) if standby else text_settings(store, site)
    settings = TextSettings()
    settings.MergeFrom(current or DEFAULT_TEXT_SETTINGS)
    settings.MergeFrom(wanted)
    if standby is None or settings != current:
        standby = add_standby(store, site, settings)
    for entries in LedgerReader(store, serving):  # or an old file would bring deleted posts back
        markers = [entry for entry in entries if not is_learned(entry)]
        for marker in markers:
            if not marker.HasField("arrival"):
                marker.arrival.CopyFrom(_KNOWN_ALREADY)
        store.learn({standby: markers})
    return standby


def learn_history(store: Store, standby: str, events: Iterable[Event]) -> Iterator[list[Result]]:
    """Score and learn past events in this process, which trains the model's decider too. Live events stand."""
    from tagstream_services.embedded import EmbeddedRuntime

    def dated(event: Event) -> Event:
        if not event.HasField("arrival"):
            event.arrival.CopyFrom(_FROM_A_FILE)
        return event

    return EmbeddedRuntime(store, only=standby).replay(site_of(standby), map(dated, events))


def differences(store: Store, site: str) -> set[str]:
    """The posts that only one of the two models has learned, or that they hold with other tags or versions."""
    copies: list[tuple[LedgerReader, dict[str, int | None]]] = [
        (LedgerReader(store, model), {}) for model in both_models(store, site)
    ]

    def differing() -> set[str]:
        for reader, posts in copies:
            for entries in reader:
                posts.update((e.id, hash((e.version, *e.tags.names)) if is_learned(e) else None) for e in entries)
        (_, one), (_, other) = copies
        return {post for post in one.keys() | other if one.get(post) != other.get(post)}

    # A live write between the readings of the two ledgers is a difference that the next look does not find.
    found = differing()
    for _ in range(3):
        found = found and found & differing()
    return found


def switch(store: Store, site: str, *, force: bool = False) -> None:
    """Let the standby serve, and the model that served go on learning as the standby."""
    serving, standby = both_models(store, site)
    if not force and (posts := differences(store, site)):
        raise InvalidInput(
            f"the two models differ in {len(posts):,} posts, such as {min(posts)!r}: give the standby the missing"
            " history with `tagstream rebuild start`, or switch with --force"
        )
    swap_models(store, site, Models(serving, standby), Models(standby, serving))


def drop_standby(store: Store, site: str, kafka: KafkaSettings | None) -> bool:
    """Erase every model of the site but the one that serves, so also what an interrupted call has left.

    Says whether there was any.
    """
    serving, standby = models(store, site)
    if standby:
        swap_models(store, site, Models(serving, standby), Models(serving))
    unused = [name for name in store.sites() if site_of(name) == site and name != serving]
    if site in unused and store.read(site, TEXT) is None and not store.size(site).posts:
        unused.remove(site)
    if not unused:
        return standby is not None
    if kafka:  # messages that name the dropped model would write to it again
        from tagstream_services.kafka.history import await_services

        await_services(kafka)
    time.sleep(_GRACE_SECONDS)
    for model in set(unused) - set(models(store, site)):  # a new rebuild may have started
        if model == site:
            _erase_first_model(store, site)
        else:
            store.drop(model)
    return True


def _erase_first_model(store: Store, site: str) -> None:
    """It shares its name with the site's policy and records, which `Store.drop` would take along."""
    for entries in LedgerReader(store, site):
        store.learn({site: [Entry(id=entry.id) for entry in entries if is_learned(entry)]})
    for document in (WEIGHTS, TEXT):
        store.swap(site, document, store.read(site, document), None)
