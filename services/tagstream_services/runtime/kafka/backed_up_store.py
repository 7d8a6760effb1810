"""Redis as a Kafka deployment uses it: each change of a setting is copied to a topic, and comes back from there.

Redis orders the changes, and gives each a revision. Whichever of the two has the higher revision of a setting mends the
other, so the same comparison follows a wipe, a failover, a restored backup and an outage of Kafka.
"""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from tagstream.errors import TagstreamError
from tagstream.events import now_ms
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Setting
from tagstream.stores.base import DOCUMENTS, NO_SITE, Cursor, Entries, Records, Store, Transaction
from tagstream.stores.notice_follower import CHECK_SECONDS, NoticeFollower
from tagstream.stores.redis import RedisStore
from tagstream_services.monitoring.faults import BackgroundTasks, isolating_site
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.settings_topic import COPIED, SettingId, read_copies, write_copies
from tagstream_services.sites.imports import IMPORT
from tagstream_services.sites.models import MODELS, TEXT
from tagstream_services.sites.webhooks import RESEND, WEBHOOK

log = logging.getLogger(__name__)

_REVISIONS = "settings"  # a table of the whole deployment, by setting
# Two random names in that table. Redis lacks the first until its settings have been restored.
_RESTORED, _LAST_CHANGE = "restored", "last change"
_SYNC_SECONDS = 0.1  # short, so that no caller's key is missing for long after a wipe
_COMPARE_SECONDS = 60.0  # even if Redis shows no change
_RETRY_SECONDS = 2.0

_Copies = dict[SettingId, Setting]


class BackedUpStore(RedisStore):
    """A change of a setting takes effect even if Kafka cannot be used. It is then copied by the next `sync`."""

    def __init__(self, url: str, password: str | None, kafka: KafkaSettings) -> None:
        super().__init__(url, password)
        self._kafka = kafka
        self._redis_alone = RedisStore(url, password)  # for writes that are not to be copied
        self._all_copied = True
        self._synced_run_id = ""  # of the Redis server that `sync` last compared whole
        self._seen: object = None
        self._compare_at = self._notices_at = 0.0
        self._notices = NoticeFollower(self, [WEBHOOK, *COPIED[DOCUMENTS]])
        self._unchecked = set[str]()  # sites whose settings `sync` has to read
        self._last_copied = set[SettingId]()

    def write(
        self, *, entries: Entries | None = None, records: Records | None = None, expected: Records | None = None
    ) -> bool:
        if not (changes := _settings_among(records or {})):
            return super().write(entries=entries, records=records, expected=expected)
        has_topic = False
        try:
            if not self._is_left_to_sync(changes):
                # Or a change could build on a value that Redis has fallen back to.
                has_topic = self._compare(lambda _: changes) is not None
        except TagstreamError as error:
            self._warn_of_no_copy(error)
        copies = self._write_with_revisions(changes, entries, records or {}, expected or {})
        if copies is None:
            return False
        try:
            if has_topic and copies:
                write_copies(self._kafka, copies)
                return True
        except TagstreamError as error:
            self._warn_of_no_copy(error)
        self._all_copied = False
        return True

    def wait_until_durable(self) -> None:
        """For settings only: one that Kafka holds needs no wait."""
        if not self._all_copied:
            super().wait_until_durable()

    def restore_if_wiped(self) -> object:
        if (restored := self._restored()) is None:
            self._compare()
        return restored or self._restored()

    def keep_in_sync(self, tasks: BackgroundTasks) -> None:
        tasks.repeat("compare the settings in Redis and Kafka", self.sync, _SYNC_SECONDS)

    def sync(self) -> None:
        """Compare the settings with their copies, if Redis may have changed since the last call."""
        state = self.get(NO_SITE, _REVISIONS, [_RESTORED, _LAST_CHANGE]), (run_id := self.run_id())
        is_due = state != self._seen or time.monotonic() > self._compare_at
        if is_due or time.monotonic() > self._notices_at:
            self._unchecked |= self._notices.changed(self.sites)
            self._notices_at = time.monotonic() + CHECK_SECONDS
        if is_due:
            self._seen, self._compare_at = state, time.monotonic() + _RETRY_SECONDS
            if (copies := self._compare(self._suspects if run_id == self._synced_run_id else None)) is not None:
                self._unchecked, self._last_copied = set(), set(copies)
                self._synced_run_id, self._compare_at = run_id, time.monotonic() + _COMPARE_SECONDS

    def close(self) -> None:
        self._redis_alone.close()
        super().close()

    def _restored(self) -> bytes | None:
        return self.get(NO_SITE, _REVISIONS, [_RESTORED])[0]

    def _is_left_to_sync(self, changes: Iterable[SettingId]) -> bool:
        """A service stores each new site's text settings during a batch, which must not wait for Kafka each time."""
        only_text = all(setting.name == TEXT for setting in changes)
        return only_text and self._synced_run_id == self.run_id() and self._restored() is not None

    def _warn_of_no_copy(self, error: TagstreamError) -> None:
        """If Redis is what failed, its error is raised."""
        if self._restored() is None:
            log.warning("if Redis was wiped, the settings that Kafka holds will replace this change: %s", error)
        else:
            log.warning("this change is in Redis only, until a running service can copy it: %s", error)

    def _write_with_revisions(
        self, changes: Mapping[SettingId, bytes | None], entries: Entries | None, records: Records, expected: Records
    ) -> _Copies | None:
        """The copies to make, or None if a record was not as expected."""
        table, keys = (NO_SITE, _REVISIONS), [_RESTORED, *map(str, changes)]
        tried = None
        while tried != (stored := dict(zip(keys, self.get(*table, keys), strict=True))):
            tried, copies, revisions = stored, _Copies(), dict[str, bytes]()
            if stored[_RESTORED] is not None:  # or the change must lose against what is still to be restored
                copies = {one: _next(int(stored[str(one)] or 0), content) for one, content in changes.items()}
                revisions = {str(one): b"%d" % copy.revision for one, copy in copies.items()}
                revisions[_LAST_CHANGE] = secrets.token_bytes(8)
            if super().write(
                entries=entries, records={**records, table: revisions}, expected={**expected, table: stored}
            ):
                return copies
        return None

    def _compare(self, only: Callable[[_Copies], Collection[SettingId]] | None = None) -> _Copies | None:
        """The copies, or None if there is no topic yet. `only` chooses the settings to compare."""
        while True:
            was_wiped = self._restored() is None
            copies = read_copies(self._kafka)
            if copies is None or self._mend(copies, only(copies) if only else None, was_wiped):
                return copies

    def _suspects(self, copies: _Copies) -> set[SettingId]:
        """The settings that may differ from their copies. Only those of sites that have changed need to be read."""
        revisions = zip(copies.items(), self.get(NO_SITE, _REVISIONS, list(map(str, copies))), strict=True)
        return {
            *(one for (one, copy), stored in revisions if stored != b"%d" % copy.revision),
            *(one for one in copies if one.owner.site in self._unchecked),
            *(self._last_copied - copies.keys()),
            *_possible_settings(model for model in self.models() if model.site in self._unchecked),
        }

    def _mend(self, copies: _Copies, only: Collection[SettingId] | None, was_wiped: bool) -> bool:
        """Mend Redis and the topic from each other. After a wipe that takes every setting, whatever `only` says.

        False, with nothing done, if the wipe came after the read of the copies began: they may lack the last changes.
        """

        def mend_redis(transaction: Transaction) -> tuple[_Copies, _Copies] | None:
            if not (mark := transaction.get(NO_SITE, _REVISIONS, _RESTORED)) and not was_wiped:
                return None
            settings = only if only is not None and mark else {*copies, *_possible_settings(self.models())}
            restored, uncopied = _differences(transaction, settings, copies)
            if restored or uncopied or not mark:  # so the write also checks that no wipe came between the reads
                transaction.put(NO_SITE, _REVISIONS, _RESTORED, mark or secrets.token_bytes(8))
            for setting, copy in (restored | uncopied).items():
                transaction.put(NO_SITE, _REVISIONS, str(setting), b"%d" % copy.revision)
            for setting, copy in restored.items():
                transaction.put(*setting, _content(copy))
                if setting.table == WEBHOOK and _content(copy):  # results may have been stored and not queued meanwhile
                    transaction.put(setting.owner, WEBHOOK, RESEND, secrets.token_bytes(8))
            return restored, uncopied

        if (mended := self._redis_alone.transact(mend_redis)) is None:
            return False
        restored, uncopied = mended
        if restored:
            log.warning("Redis had lost %d settings, which are restored from Kafka", len(restored))
        if uncopied:
            write_copies(self._kafka, uncopied)
        return True


def _possible_settings(models: Iterable[ModelId]) -> Iterable[SettingId]:
    return (SettingId(model, table, name) for model in models for table in COPIED for name in COPIED[table])


def _settings_among(records: Records) -> dict[SettingId, bytes | None]:
    return {
        setting: found[name]
        for (owner, table), found in records.items()
        for name in COPIED.get(table, ())
        if name in found and (setting := SettingId.of(owner, table, name)).is_copied
    }


def _differences(transaction: Transaction, settings: Collection[SettingId], copies: _Copies) -> tuple[_Copies, _Copies]:
    """What Redis lacks, and what the topic lacks. A setting that was stored without a revision gets one."""
    restored, uncopied = _Copies(), _Copies()
    transaction.load(NO_SITE, _REVISIONS, map(str, settings))
    names = defaultdict[tuple[ModelId, str], list[str]](list)
    for owner, table, name in settings:
        names[owner, table].append(name)
    for setting in settings:
        with isolating_site("settings", setting.owner.site):
            transaction.load(setting.owner, setting.table, names[setting.owner, setting.table])
            content, copy = transaction.get(*setting), copies.get(setting, Setting())
            revision = int(transaction.get(NO_SITE, _REVISIONS, str(setting)) or 0)
            if revision < copy.revision and _outruns_ledgers(transaction.store, setting, copy):
                log.warning("Redis has lost a rebuild or import: run it again", extra={"setting": str(setting)})
                uncopied[setting] = _next(copy.revision, content)
            elif revision < copy.revision:
                restored[setting] = copy
            elif revision > copy.revision:
                uncopied[setting] = Setting(revision=revision, content=content)
            elif content != _content(copy):
                uncopied[setting] = _next(revision, content)
    return restored, uncopied


def _outruns_ledgers(store: Store, setting: SettingId, copy: Setting) -> bool:
    """Whether the copy tells of a rebuild or import that came after the site's ledgers in Redis.

    The learner goes on from those ledgers, so a model that was filled later would serve without its history.
    """
    if setting.name not in (MODELS, IMPORT) and (setting.name != TEXT or _content(copy)):
        return False
    models = (model for model in store.models() if model.site == setting.owner.site)
    return any(store.changes(model, Cursor(), 0).remaining for model in models)


def _next(revision: int, content: bytes | None) -> Setting:
    """The clock puts a change after one that Redis has lost, and the count does so if the clock steps back."""
    return Setting(revision=max(revision + 1, now_ms()), content=content)


def _content(copy: Setting) -> bytes | None:
    return copy.content if copy.HasField("content") else None
