"""How the SQLite store meets bad files, a full disk, crashes and other processes."""

import resource
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tagstream.errors import DamagedState, InvalidSetting, Unavailable
from tagstream.ledger import ModelId
from tagstream.stores.base import FORMAT_VERSION, Cursor, Size
from tagstream.stores.sqlite import SqliteStore
from tagstream.stores.sqlite_file import FolderLock
from tests.stores.oracle import MODEL, Follower, Post, learn

RYE = Post("1", "pumpernickel", ["food"])
MANY = [Post(f"p{n}", f"term{n} " * 20, ["food"]) for n in range(2000)]

# Learns batches of ten posts, and reports each once it is written.
WRITER = """
import sys, pathlib
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Tags
from tagstream.stores.sqlite import SqliteStore
folder, name, batches = sys.argv[1:]
store = SqliteStore(pathlib.Path(folder))
for n in range(int(batches)):
    entries = [Entry(id=f"{name}{n}-{i}", terms="rye", tags=Tags(names=[name])) for i in range(10)]
    store.write(entries={ModelId("s"): entries})
    print(n, flush=True)
"""


def writer(folder, name, batches):
    return subprocess.Popen([sys.executable, "-c", WRITER, folder, name, str(batches)], stdout=subprocess.PIPE)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "tagstream.db"


def connect(file):
    return closing(sqlite3.connect(file, isolation_level=None))


def test_a_missing_state_is_not_created_unasked(tmp_path):
    with pytest.raises(InvalidSetting, match="no Tagstream state"):
        SqliteStore(tmp_path / "typo", create=False)
    assert not list(tmp_path.iterdir())


def test_a_file_is_no_state_folder(file):
    file.touch()
    with pytest.raises(InvalidSetting, match="is a file"):
        SqliteStore(file)


def test_another_program_s_database_is_left_alone(tmp_path, file):
    with connect(file) as db:
        db.execute("CREATE TABLE invoices (total)")
    before = file.read_bytes()
    with pytest.raises(InvalidSetting, match="another program's"):
        SqliteStore(tmp_path)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database\n" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + bytes(len(data) - 4096),
        lambda data: data.replace(b"term7 ", b"\xff" * 6),
    ],
    ids=["other content", "cut short", "pages zeroed", "inside an entry"],
)
def test_a_damaged_file_is_named_and_left_as_it_is(sqlite_store, tmp_path, file, damage):
    learn(sqlite_store, *MANY)
    sqlite_store.close()
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(DamagedState, match=r"tagstream\.db is damaged"), closing(SqliteStore(tmp_path)) as store:
        store.changes(MODEL, Cursor())
    assert file.read_bytes() == damaged


def test_a_newer_format_is_refused_on_opening_and_by_a_writer_already_open(sqlite_store, tmp_path, file):
    with connect(file) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(InvalidSetting, match="upgrade Tagstream"):
        SqliteStore(tmp_path)
    with pytest.raises(InvalidSetting, match="upgrade Tagstream"):
        learn(sqlite_store, RYE)


@contextmanager
def no_more_pages(store):
    """SQLite reports this limit exactly as it does a full disk."""
    with store._file.reading() as db:
        db.execute("PRAGMA max_page_count = 20")
    yield
    db.execute("PRAGMA max_page_count = 1000000")


@contextmanager
def files_cannot_grow(store):
    """Here the system's write fails, halfway through the commit."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("full", [no_more_pages, files_cannot_grow])
def test_a_write_without_room_changes_nothing_and_may_be_repeated(sqlite_store, tmp_path, closed_later, full):
    learn(sqlite_store, RYE)
    batch = {ModelId("other"): [RYE.entry()], MODEL: [post.entry() for post in MANY]}
    with full(sqlite_store), pytest.raises(Unavailable, match="disk"):
        sqlite_store.write(entries=batch)
    reopened = closed_later(SqliteStore(tmp_path))
    assert (reopened.sites(), reopened.size(MODEL), Follower(reopened).catch_up().keys()) == (["s"], Size(1, 1), {"1"})
    sqlite_store.write(entries=batch)
    assert reopened.size(MODEL) == Size(2001, 1)


def test_a_held_lock_fails_a_writer_in_time_and_no_reader(tmp_path, file, closed_later):
    store = closed_later(SqliteStore(tmp_path, timeout=0.05))
    with connect(file) as db:
        db.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unavailable, match="locked"):
            learn(store, RYE)
        assert closed_later(SqliteStore(tmp_path, timeout=0.05)).size(MODEL) == Size(0, 0)
    learn(store, RYE)
    assert store.size(MODEL) == Size(1, 1)


def test_a_store_writes_only_while_it_holds_the_folder_s_lock_and_reads_at_any_time(tmp_path, closed_later):
    store = closed_later(SqliteStore(tmp_path, timeout=0.05))
    with FolderLock(tmp_path, 1).held():
        with pytest.raises(Unavailable, match="just now"):
            learn(store, RYE)
        assert store.size(MODEL) == Size(0, 0)
    learn(store, RYE)
    assert store.size(MODEL) == Size(1, 1)


def test_two_processes_create_and_fill_one_state(tmp_path, closed_later):
    with writer(tmp_path, "a", 50) as one, writer(tmp_path, "b", 50) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    store = closed_later(SqliteStore(tmp_path))
    assert (store.size(MODEL), len(Follower(store).catch_up())) == (Size(1000, 2), 1000)


@pytest.mark.parametrize("acknowledged", [1, 150])
def test_a_killed_writer_loses_no_acknowledged_batch_and_leaves_no_half(tmp_path, closed_later, acknowledged):
    with writer(tmp_path, "a", 10**6) as process:
        reports = [process.stdout.readline() for _ in range(acknowledged)]
        process.kill()
        reports += process.stdout.readlines()
    store = closed_later(SqliteStore(tmp_path))
    assert store.size(MODEL).posts == len(Follower(store).catch_up())
    assert store.size(MODEL).posts in (10 * len(reports), 10 * len(reports) + 10)


@pytest.mark.parametrize(
    "remove", [lambda store: learn(store, Post("1", deleted=True)), lambda store: store.drop(MODEL)]
)
def test_removed_text_is_in_none_of_the_files(sqlite_store, tmp_path, remove):
    def on_disk():
        # Another process reads, since closing a file would release this one's locks on it.
        return subprocess.run(["grep", "-rq", RYE.terms, tmp_path]).returncode == 0

    learn(sqlite_store, RYE, *MANY)
    assert on_disk()
    remove(sqlite_store)
    assert not on_disk()


def test_the_work_of_a_batch_does_not_grow_with_the_ledger(sqlite_store):
    def steps(batch):
        ticks = []
        with sqlite_store._file.reading() as db:
            db.set_progress_handler(lambda: ticks.append(None), 100)
        learn(sqlite_store, *batch)
        return len(ticks)

    first = steps(MANY[:500])
    steps([Post(str(n)) for n in range(10_000)])
    assert steps(MANY[-500:]) < 1.5 * first
