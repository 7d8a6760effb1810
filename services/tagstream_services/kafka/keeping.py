"""Kafka can rebuild all that Redis holds but the operator's settings. Running services keep a copy of those."""

import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagstream.messages_pb2 import Webhook
from tagstream.stores.redis import RedisStore
from tagstream_services.documents import POLICY, TEXT
from tagstream_services.kafka.records import Record
from tagstream_services.kafka.stage import Outcome, Stage
from tagstream_services.keys import KEYS
from tagstream_services.models import MODELS
from tagstream_services.publisher.results import resend_all
from tagstream_services.publisher.webhooks import restore_webhook, webhook_of

log = logging.getLogger(__name__)

_DOCUMENTS = (KEYS, POLICY, MODELS, TEXT)
_RESTORED = "restored"
_COPY_SECONDS = 0.5
_TRUSTED_SECONDS = 15  # a process that was frozen for longer may have missed that a key was revoked


class Keeper:
    """Tells a wipe from a removal by Redis's epoch, a random name that vanishes with all else.

    The epoch also says whether the settings have been put back since, so that this happens once for each wipe.
    """

    def __init__(self, store: RedisStore) -> None:
        self._store = store
        self._epoch: str | None = None
        self._documents: dict[tuple[str, str], bytes] = {}
        self._webhooks: dict[str, Webhook] = {}
        self._awake_at = self._copied_at = 0.0

    def tend(self) -> None:
        """Call this at least every few seconds, also while Redis is away."""
        self.restore_if_wiped()
        if time.monotonic() > self._copied_at + _COPY_SECONDS:
            self._copy()

    def restore_if_wiped(self) -> None:
        """Costs one read. Whatever has been set since the wipe stands."""
        if time.monotonic() > self._awake_at + _TRUSTED_SECONDS:
            self._documents, self._webhooks = {}, {}
        try:
            while (epoch := self._store.epoch()) is None or epoch != self._epoch:
                if epoch is None:
                    self._store.set_epoch(secrets.token_hex(8), first=True)
                elif (self._documents or self._webhooks) and not epoch.startswith(_RESTORED):
                    self._restore()
                else:
                    self._epoch, self._copied_at = epoch, 0.0
        finally:
            self._awake_at = time.monotonic()

    def _copy(self) -> None:
        sites = self._store.sites()
        documents = {(site, name): self._store.read(site, name) for site in sites for name in _DOCUMENTS}
        webhooks = {site: webhook_of(self._store, site) for site in sites}
        if self._store.epoch() == self._epoch:  # or a wipe came between the reads
            self._documents = {place: content for place, content in documents.items() if content is not None}
            self._webhooks = {site: webhook for site, webhook in webhooks.items() if webhook}
            self._copied_at = time.monotonic()

    def _restore(self) -> None:
        for (site, name), content in self._documents.items():
            self._store.swap(site, name, None, content)
        for site, webhook in self._webhooks.items():
            restore_webhook(self._store, site, webhook)
        for site in self._webhooks:
            resend_all(self._store, site)  # what a publisher has kept meanwhile, knowing of no webhook
        self._store.set_epoch(f"{_RESTORED} {secrets.token_hex(8)}", first=False)
        log.warning("Redis was wiped: the sites' settings are restored from memory")


@dataclass
class Keeping(Stage):
    """Lets no batch meet a Redis that lacks the settings."""

    stage: Stage
    keeper: Keeper

    def __post_init__(self) -> None:
        self.largest_batch, self.pace_seconds = self.stage.largest_batch, self.stage.pace_seconds

    def handle(self, records: Sequence[Record], outcome: Outcome) -> None:
        self.keeper.restore_if_wiped()
        self.stage.handle(records, outcome)
        self.pace_seconds = self.stage.pace_seconds

    def tend(self, positions: Mapping[int, int]) -> Mapping[int, int]:
        self.keeper.tend()
        return self.stage.tend(positions)
