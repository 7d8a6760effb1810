"""Following a platform: the posts that webhooks name, those that polling finds, and a scan of all of them."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from http import HTTPStatus
from itertools import count, islice

from tagstream.errors import TagstreamError, Unavailable
from tagstream.events import now_ms
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream_services.connectors.backfill import BackFill
from tagstream_services.connectors.history import OnProgress, import_history
from tagstream_services.connectors.inbox import EVERY_POST, Waiting, read_inbox, remove_from_inbox
from tagstream_services.connectors.platforms.base import Summary
from tagstream_services.connectors.platforms.client import PlatformRefused
from tagstream_services.connectors.sync import Synchronizer, is_from_a_connector
from tagstream_services.connectors.writer import SETTLE_SECONDS
from tagstream_services.sites.connection import site_connection
from tagstream_services.sites.models import serving_model

log = logging.getLogger(__name__)

POLLS_PER_SCAN_PAGE = 5  # unless the scan is urgent
_TURN_SECONDS = 0.1  # between looks at the inbox. The lock is free then.
_PAUSE_SECONDS = 5.0  # after a failure
_OVERLAP = timedelta(seconds=10)  # of two polls, as a change can show some time after it was made
_BATCH_SIZE = 50
_BACK_FILL_POSTS = 5  # in one turn, so that new posts do not wait for a long back-fill


class Follower:
    """The scan lists every post, over and over. It finds deletions, and whatever webhooks and polls have missed."""

    def __init__(self, sync: Synchronizer, poll_seconds: float, *, back_fill: bool = False) -> None:
        self._sync, self._platform, self._records = sync, sync.platform, sync.records
        self._poll_seconds, self._back_fill = poll_seconds, BackFill(sync, is_allowed=back_fill)
        self._polled_until, self._poll_at, self._polls = self._platform.client.time, 0.0, count(1)
        self._start_scan(is_urgent=True)

    def start(self, on_progress: OnProgress = lambda *_: None) -> None:
        """Finish the import, if it is unfinished."""
        with self._records.lock():
            self._sync.vocabulary.refresh()
            if connection := site_connection(self._records.store, self._records.site):
                self._records.move_to(connection.source, lambda name: self._sync.vocabulary.named(name).id)
            self._back_fill.announce()
            self._back_fill.follow_renames()
            self._import(on_progress)
            self._sync.monitor.add(self._records.all_posts())

    def catch_up(self, on_progress: OnProgress = lambda *_: None) -> None:
        """Return once the model has every post as the platform shows it, or raise `Unavailable` for those it lacks.

        It also makes the changes that are queued for back-fill.
        """
        with self._records.lock():
            self._import(on_progress)
            self._read_when_due([waiting for waiting in self._inbox() if not waiting.due_ms])
            self._start_scan(is_urgent=True)
            while self._is_urgent:
                on_progress(len(self._listed), None)
                self._scan_a_page()
            self._read_when_due([waiting for waiting in self._inbox() if waiting.due_ms])
            self._back_fill.run()
            self._note(read_at_ms=now_ms(), error="")
        self._sync.runtime.wait_until_handled()
        if failed := self._sync.failing | self._back_fill.waiting:
            raise Unavailable(f"{len(failed):,} posts could not be read or written to, such as {min(failed)}")

    def follow(self, stopped: threading.Event) -> None:
        """Outlasts any outage. It ends once `stopped` is set, or if the platform refuses the token."""
        failure = ""
        while not stopped.wait(_PAUSE_SECONDS if failure else _TURN_SECONDS):
            try:
                if failure:  # a store that has lost its last writes gets their machine tags back first
                    self._sync.runtime.wait_until_handled()
                self._take_turn()
            except TagstreamError as error:
                if isinstance(error, PlatformRefused) and error.status == HTTPStatus.UNAUTHORIZED:
                    self._report(str(error))
                    raise
                if failure != (failure := str(error)):
                    log.warning("%s; trying again", failure)
                self._report(failure)
            else:
                if failure:
                    log.info("following again")
                failure = ""

    def _take_turn(self) -> None:
        due = [waiting for waiting in self._inbox() if waiting.due_ms <= now_ms()][:_BATCH_SIZE]
        is_time_to_poll = time.monotonic() >= self._poll_at
        if not (due or is_time_to_poll or self._is_urgent or self._back_fill.has_work()):
            return
        with self._records.lock():
            self._import()
            self._read_when_due(due)
            if is_time_to_poll:
                self._poll()
            if is_time_to_scan := is_time_to_poll and next(self._polls) % POLLS_PER_SCAN_PAGE == 0:
                self._sync.vocabulary.refresh()
            self._back_fill.run(_BACK_FILL_POSTS)
            if is_time_to_scan or self._sync.vocabulary.has_changed:
                self._back_fill.follow_renames()
            if self._sync.vocabulary.has_changed:
                self._start_scan(is_urgent=True)
            if is_time_to_scan or self._is_urgent:
                self._scan_a_page()

    def _import(self, on_progress: OnProgress = lambda *_: None) -> None:
        """It is needed again after a wipe of the store."""
        if not self._records.progress().imported_at_ms:
            self._back_fill.announce()
            import_history(self._sync, on_progress)
            self._start_scan(is_urgent=True)

    def _inbox(self) -> list[Waiting]:
        return read_inbox(self._records.store, self._records.site)

    def _read_when_due(self, inbox: list[Waiting]) -> None:
        """It waits for writes to settle, and no longer."""
        time.sleep(min(SETTLE_SECONDS, max([0, *(waiting.due_ms - now_ms() for waiting in inbox)]) / 1000))
        for waiting in inbox:
            self._read_again(waiting)

    def _read_again(self, waiting: Waiting) -> None:
        if waiting.post == EVERY_POST:
            self._sync.vocabulary.refresh()
            self._start_scan(is_urgent=True)
        else:
            self._sync.sync([Summary(waiting.post, "")], waiting.failures)
        remove_from_inbox(self._records.store, self._records.site, waiting.post, waiting.stored)

    def _poll(self) -> None:
        self._poll_at, started = time.monotonic() + self._poll_seconds, self._platform.client.time
        changed = self._platform.changed_since(self._polled_until - _OVERLAP)
        while some := list(islice(changed, _BATCH_SIZE)):
            self._sync.sync(some)
        self._polled_until = started
        self._note(read_at_ms=now_ms(), error="")

    def _start_scan(self, *, is_urgent: bool) -> None:
        """An urgent one follows a start, or a change to many posts. It reads a page in each turn."""
        self._is_urgent, self._sync.vocabulary.has_changed = is_urgent, False
        self._cursor, self._listed = "", set[str]()
        self._scan = self._scanned_pages()

    def _scan_a_page(self) -> None:
        try:
            next(self._scan)
        except StopIteration:
            self._start_scan(is_urgent=False)
        except TagstreamError:
            self._scan = self._scanned_pages()
            raise

    def _scanned_pages(self) -> Iterator[None]:
        for page in self._platform.history(self._cursor):
            self._sync.sync(page.posts, reread=not self._is_urgent)
            self._cursor = page.cursor
            self._listed.update(post.id for post in page.posts)
            yield
        known = {record.id for record in self._records.all_posts() if record.digest}
        if self._is_urgent:  # a crash or a wipe of the store may have left learned posts without a record
            store = self._records.store
            for entries in LedgerFollower(store, serving_model(store, self._records.site)).pages():
                known.update(entry.id for entry in entries.entries if is_from_a_connector(entry))
        for number, post in enumerate(sorted(known - self._listed), 1):
            self._sync.sync([Summary(post, "")])
            self._listed.add(post)
            if number % _BATCH_SIZE == 0:
                yield

    def _note(self, read_at_ms: int | None = None, error: str = "") -> None:
        progress = self._records.progress()
        self._records.save(progress=replace(progress, read_at_ms=read_at_ms or progress.read_at_ms, error=error))

    def _report(self, error: str) -> None:
        """For `tagstream status` and the dashboard, unless the store is what fails."""
        with suppress(TagstreamError), self._records.lock():
            self._note(error=error)
