"""The embedded runtime loses no acknowledged event to `kill -9` or a full disk, and its state always opens."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import psutil

from tagstream.messages_pb2 import TextSettings
from tagstream_services.sites.settings import configure_site
from tests.chaos import crash_loop, history, verifier
from tests.chaos.observer import Observer
from tests.chaos.site import Client
from tests.chaos.workload import SITES, workload
from tests.gateway.served import Served
from tests.kafka.pipeline import eventually

KILLS = 30


def test_a_kill_at_any_moment_leaves_what_was_acknowledged_and_at_most_one_batch_more(tmp_path):
    command = [sys.executable, "-m", crash_loop.__name__, tmp_path, str(KILLS)]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=300)
    kills = [json.loads(line) for line in printed.splitlines()]
    assert len(kills) == KILLS
    assert kills[-1]["acknowledged"] >= KILLS // 2
    with crash_loop.open_runtime(tmp_path / "clean") as clean:
        states = [crash_loop.state_of(clean.store)]
        for batch in islice(crash_loop.batches(), kills[-1]["acknowledged"] + 1):
            crash_loop.send(clean, batch)
            states.append(crash_loop.state_of(clean.store))
    for kill in kills:
        for part in ("fingerprint", "results"):
            assert kill[part] in [state[part] for state in states[kill["acknowledged"] :][:2]]


def test_the_server_survives_a_full_disk_and_a_kill(tmp_path):
    server, events = Served(tmp_path / "server"), workload(seed=3)
    with server.store() as store:
        for site, language in SITES.items():
            configure_site(store, site, TextSettings(language=language))
    keys = {site: server.make_key(site) for site in SITES}

    def limit_file_size(size):
        """The system then refuses to write past that size in any file, in the middle of a transaction."""
        psutil.Process(server._child.pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    def send_until_refused():
        refusals = len(history.read(noted.path)["status"])
        limit_file_size((server.state / "tagstream.db-wal").stat().st_size // 2)
        sending = thread.submit(lambda: [client.send(list(islice(events, 100))) for _ in range(8)])
        eventually(lambda: len(history.read(noted.path)["status"]) > refusals)
        return sending

    with (
        ThreadPoolExecutor(1) as thread,
        closing(history.History(tmp_path / "history.jsonl")) as noted,
        closing(Client(None, [server.url], keys, noted)) as client,
        server,
    ):
        client.send(list(islice(events, 400)))
        sending = send_until_refused()
        first = next(workload(seed=3))
        assert server.site(first.site, keys[first.site]).suggested(first.post["text"])
        limit_file_size(psutil.RLIM_INFINITY)
        sending.result()

        sending = send_until_refused()
        server.kill()
        server.start()
        sending.result()
        server.kill()

        with server.store() as store:
            observer = Observer(SimpleNamespace(store=store), noted)
            observer.read_store()
            observer.run_cleanly(history.read(noted.path)["acknowledged"], tmp_path / "clean")
    lines = history.read(noted.path)
    assert [*verifier.wrong_posts(lines), *verifier.wrong_refusals(lines)] == []
    assert [state["fingerprint"] for state in lines["store"]] == [state["fingerprint"] for state in lines["clean"]]
    with closing(sqlite3.connect(server.state / "tagstream.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
