"""The SQLite file itself: opening it, durable transactions, and translating SQLite's errors."""

import errno
import fcntl
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.stores.base import FORMAT_VERSION, check_format

FILE_NAME = "tagstream.db"
_APPLICATION_ID = int.from_bytes(b"Tags")
_SETTINGS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -32768;
    PRAGMA journal_size_limit = 67108864;
"""
_TRANSIENT = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PROTOCOL}
_FORBIDDEN = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY}
_DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


class FolderLock:
    """One writer at a time in a folder, among all threads and processes.

    SQLite's write lock leaves out checkpoints. Before 3.51.3, one that races with a write can damage the file.
    """

    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder, self._timeout = folder, timeout
        self._threads = threading.Lock()  # they queue here, since the wait for another process is a poll
        self._retrying = Retrying(
            retry=retry_if_exception_type(BlockingIOError),
            stop=stop_after_delay(timeout),
            wait=wait_random(0, 0.005),
            reraise=True,
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Raises `BlockingIOError` when the wait is too long. The lock ends with its process, however that ends."""
        with ExitStack() as stack:
            if not self._threads.acquire(timeout=self._timeout):
                raise BlockingIOError
            stack.callback(self._threads.release)
            descriptor = os.open(self._folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            self._retrying(fcntl.flock, descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield


class SqliteFile:
    """Gives each transaction a connection of its own, so that no reader waits for a writer or for another reader."""

    def __init__(self, folder: Path, schema: Sequence[str], *, create: bool, timeout: float) -> None:
        self._path = folder.absolute() / FILE_NAME
        self.address, self._timeout = str(self._path), timeout
        self._idle: deque[sqlite3.Connection] = deque()
        self._watcher: sqlite3.Connection | None = None
        self._watching = threading.Lock()
        self._writer = FolderLock(self._path.parent, timeout)
        self._log_holds_erased_text = False
        self._find(folder, create)
        try:
            with self.reading() as db:
                blank = self._is_blank(db)
            if blank:
                self._create_tables(schema)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view."""
        with self._connection() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on the disk when the block ends."""
        with self._only_writer() as db:
            with db:
                db.execute("BEGIN IMMEDIATE")
                # Another release may have upgraded the file since we opened it.
                check_format(version := db.execute("PRAGMA user_version").fetchone()[0], self.address)
                if version < FORMAT_VERSION:
                    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                yield db
            if self._log_holds_erased_text:
                self._empty_log(db)

    def revision(self) -> object:
        """Differs after any write. `data_version` leaves out a connection's own, so one that never writes is asked."""
        try:
            with self._watching:
                self._watcher = self._watcher or self._connect()
                return self._watcher, self._watcher.execute("PRAGMA data_version").fetchone()
        except sqlite3.DatabaseError:
            return object()  # the read that follows names the cause

    def rewrite(self) -> None:
        """Build the file anew from its rows, and empty the log. Writers wait meanwhile, and readers do not.

        `secure_delete` clears a deleted row, but not each copy that was left when it moved between pages.
        """
        with self._only_writer() as db:
            db.execute("VACUUM")
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            with self._only_writer() as db:
                self.erase_history()
                self._empty_log(db)
                if not self._log_holds_erased_text:
                    return
            time.sleep(0.05)
        raise Unavailable(f"a reader keeps old pages of {self._path} in use: erase again once it has ended")

    def erase_history(self) -> None:
        """Within `writing`: keep no earlier copy of the pages that this transaction changes."""
        self._log_holds_erased_text = True

    def close(self) -> None:
        with self._watching:
            if self._watcher:
                self._watcher.close()
            self._watcher = None
        while self._idle:
            self._idle.pop().close()

    def _find(self, folder: Path, create: bool) -> None:
        try:
            if folder.exists() and not folder.is_dir():
                raise InvalidSetting(f"the state folder {folder} is a file")
            if create:
                folder.mkdir(parents=True, exist_ok=True)
            elif not self._path.exists():
                raise InvalidSetting(f"there is no Tagstream state in {folder}")
        except OSError as error:
            failure = Unavailable if error.errno in (errno.ENOSPC, errno.EDQUOT) else InvalidSetting
            raise failure(f"cannot use the state folder {folder}: {error.strerror}") from error

    def _is_blank(self, db: sqlite3.Connection) -> bool:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == _APPLICATION_ID:
            check_format(version, self.address)
            return False
        if application or tables:
            raise InvalidSetting(f"{self._path} is another program's database")
        return True

    def _create_tables(self, schema: Sequence[str]) -> None:
        # Of two processes that switch to WAL at once, SQLite refuses one without waiting.
        retrying = Retrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_delay(min(self._timeout, 2)),
            wait=wait_random(0, 0.05),
            reraise=True,
        )
        for attempt in retrying:
            with attempt, self._connection() as db:
                db.execute("PRAGMA journal_mode = WAL")
        with self.writing() as db:
            if self._is_blank(db):
                for statement in schema:
                    db.execute(statement)
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")

    def _empty_log(self, db: sqlite3.Connection) -> None:
        """The write is already durable, so a long reader or a full disk only puts this off until the next one."""
        db.execute("PRAGMA busy_timeout = 50")
        with suppress(sqlite3.OperationalError):
            self._log_holds_erased_text, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        db.execute(f"PRAGMA busy_timeout = {round(self._timeout * 1000)}")

    @contextmanager
    def _only_writer(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._writer.held(), self._connection() as db:
                yield db
        except OSError as error:
            raise Unavailable(f"cannot use {self._path} just now: {error.strerror or 'database is locked'}") from error

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, self._timeout, isolation_level=None, check_same_thread=False)
        db.executescript(_SETTINGS)
        return db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect()
            try:
                yield db
            finally:
                self._idle.append(db)
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _TRANSIENT:
                raise Unavailable(f"cannot use {self._path} just now: {error}") from error
            if code in _FORBIDDEN:
                raise InvalidSetting(f"cannot write to {self._path} or its folder: {error}") from error
            if code in _DAMAGED:
                raise DamagedState(f"{self._path} is damaged or is not Tagstream's: {error}") from error
            raise
