"""The tokenizer's step: events in, tokens out."""

import logging
import time
from collections.abc import Sequence

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Event, TextSettings, Tokens
from tagstream.stores.base import Store
from tagstream.text.analyzer import shared_analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.batches import site_by_site
from tagstream_services.documents import model_settings, settle_text_settings
from tagstream_services.models import Models, models

log = logging.getLogger(__name__)


class Tokenizer:
    """A site that has no text settings yet gets `defaults`. With `only`, events go to that model and to no other."""

    def __init__(self, store: Store, defaults: TextSettings = DEFAULT_TEXT_SETTINGS, only: str | None = None) -> None:
        self._store, self._defaults, self._only = store, defaults, only
        self._last_seen: dict[str, TextSettings] = {}  # outlives a wiped store
        shared_analyzer(defaults.SerializeToString())  # a missing spaCy model is the operator's fault, and no post's

    def __call__(self, events: Sequence[Event]) -> list[Tokens]:
        return site_by_site(events, (event.site for event in events), self._tokenize)

    def _tokenize(self, site: str, events: list[Event]) -> list[Tokens]:
        # Read anew for each batch: a rebuild counts on every event that comes after its start going to both models.
        model, standby = Models(self._only) if self._only else models(self._store, site)
        settings = model_settings(self._store, model) or settle_text_settings(
            self._store, site, self._last_seen.get(site, self._defaults)
        )
        self._last_seen[site] = settings
        texts = ["" if event.deleted else event.text for event in events]
        analyses = shared_analyzer(settings.SerializeToString())(texts)
        common = Tokens(settings=settings, model="" if model == site else model).SerializeToString()
        tokens = [Tokens.FromString(common) for _ in events]  # quicker than passing or copying the same fields
        for message, event, words, terms in zip(tokens, events, *analyses, strict=True):
            message.event.CopyFrom(event)
            message.words, message.terms = words, terms
        if standby and (its_settings := model_settings(self._store, standby)):
            self._add_standby(tokens, texts, standby, its_settings)
        return tokens

    def _add_standby(self, tokens: list[Tokens], texts: list[str], standby: str, settings: TextSettings) -> None:
        try:
            analyses = shared_analyzer(settings.SerializeToString())(texts)
        except InvalidInput as error:  # the site must not suffer for it, and a switch will find the posts missing
            log.error("the standby model is not learning", extra={"model": standby, "reason": str(error)})
            return
        for message, terms in zip(tokens, analyses.terms, strict=True):
            message.standby, message.standby_terms = standby, terms
            if not message.event.HasField("arrival"):  # embedded: the ledger needs it to tell live events from history
                message.event.arrival.time_ms = time.time_ns() // 1_000_000
