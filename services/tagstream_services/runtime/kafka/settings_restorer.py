"""Kafka can rebuild all that Redis holds but the sites' settings. Running services keep a copy of those."""

import logging
import secrets
import time

from tagstream.ledger import Owner
from tagstream.stores.base import DOCUMENTS, Transaction
from tagstream.stores.redis import RedisStore
from tagstream_services.monitoring.faults import isolating_site
from tagstream_services.sites.keys import KEYS
from tagstream_services.sites.models import MODELS
from tagstream_services.sites.settings import POLICY, TEXT
from tagstream_services.sites.webhooks import RESEND, SETTING, WEBHOOK

log = logging.getLogger(__name__)

_COPIED = {DOCUMENTS: (KEYS, POLICY, MODELS, TEXT), WEBHOOK: (SETTING,)}  # by table
_RESTORED = "restored"
_COPY_SECONDS = 0.5
_TRUSTED_SECONDS = 15  # a process that was frozen for longer may have missed that a key was revoked


class SettingsRestorer:
    """Restores the sites' settings if Redis was wiped. It tells a wipe from a removal by Redis's epoch.

    The epoch also says whether the settings have been restored since, so that this happens once for each wipe.
    """

    def __init__(self, store: RedisStore, service: str) -> None:
        self._store, self._service = store, service
        self._epoch: str | None = None
        self._records: dict[tuple[Owner, str, str], bytes] = {}
        self._awake_at = self._copied_at = 0.0

    def sync(self) -> None:
        """Call this at least every few seconds, also while Redis is down."""
        self.restore_if_wiped()
        if time.monotonic() > self._copied_at + _COPY_SECONDS:
            self._copy()

    def restore_if_wiped(self) -> None:
        """Costs one read. Whatever has been set since the wipe is kept."""
        if time.monotonic() > self._awake_at + _TRUSTED_SECONDS:
            self._records = {}
        try:
            while (epoch := self._store.epoch()) is None or epoch != self._epoch:
                if epoch is None:
                    self._store.set_epoch(secrets.token_hex(8), first=True)
                elif self._records and not epoch.startswith(_RESTORED):
                    self._store.transact(self._restore)
                    self._store.set_epoch(f"{_RESTORED} {secrets.token_hex(8)}", first=False)
                    log.warning("Redis was wiped: the sites' settings are restored from memory")
                else:
                    self._epoch, self._copied_at = epoch, 0.0
        finally:
            self._awake_at = time.monotonic()

    def _copy(self) -> None:
        records: dict[tuple[Owner, str, str], bytes] = {}
        for model in self._store.models():
            with isolating_site(self._service, model.site):
                for table, keys in _COPIED.items():
                    found = zip(keys, self._store.get(model, table, keys), strict=True)
                    records |= {(model, table, key): content for key, content in found if content is not None}
        if self._store.epoch() == self._epoch:  # or a wipe came between the reads
            self._records, self._copied_at = records, time.monotonic()

    def _restore(self, transaction: Transaction) -> None:
        for (owner, table, key), content in self._records.items():
            if transaction.get(owner, table, key) is None:
                transaction.put(owner, table, key, content)
            if table == WEBHOOK:  # a publisher may have stored results meanwhile, knowing of no webhook
                transaction.put(owner, WEBHOOK, RESEND, secrets.token_bytes(8))
