"""The tokenizer's step: events in, tokens out."""

from collections.abc import Sequence
from functools import cache

from tagstream.messages_pb2 import Event, TextSettings, Tokens
from tagstream.stores.base import Store
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.batches import site_by_site
from tagstream_services.documents import settle_text_settings


class Tokenizer:
    """A site that has no text settings yet gets `defaults`."""

    def __init__(self, store: Store, defaults: TextSettings = DEFAULT_TEXT_SETTINGS) -> None:
        self._store, self._defaults = store, defaults
        self._last_seen: dict[str, TextSettings] = {}  # outlives a wiped store
        self._analyzer = cache(lambda settings: Analyzer(TextSettings.FromString(settings)))
        self._analyzer(defaults.SerializeToString())  # a missing spaCy model is the operator's fault, and no post's

    def __call__(self, events: Sequence[Event]) -> list[Tokens]:
        return site_by_site(events, (event.site for event in events), self._tokenize)

    def _tokenize(self, site: str, events: list[Event]) -> list[Tokens]:
        settings = settle_text_settings(self._store, site, self._last_seen.get(site, self._defaults))
        self._last_seen[site] = settings
        analyses = self._analyzer(settings.SerializeToString())(["" if e.deleted else e.text for e in events])
        return [
            Tokens(event=event, settings=settings, words=words, terms=terms)
            for event, (words, terms) in zip(events, analyses, strict=True)
        ]
