"""Kills an embedded writer over and over: `python -m tests.chaos.crash_loop FOLDER KILLS`.

Each writer is a fork that starts at once, so that many moments are hit, the creation of the state among them.
A JSON line for each kill says how many batches were acknowledged, and what the state then held.
"""

import json
import os
import random
import signal
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from tagstream.events import event_from_json
from tagstream.ledger import ModelId
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.results import RESULTS
from tests.chaos.workload import workload

SITE = "forum"


def batches(start=0):
    events = (event_from_json(one.post, SITE) for one in workload(seed=2) if one.sort != "malformed")
    return islice(iter(lambda: list(islice(events, 10)), []), start, None)


def open_runtime(folder):
    return EmbeddedRuntime(PIPELINE, Context(SqliteStore(folder)))


def send(runtime, events):
    """Returns only if all are acknowledged."""
    assert runtime.send(POSTS, events) == {}


def state_of(store):
    return {"fingerprint": store.fingerprint(ModelId(SITE)), "results": store.count(SITE, RESULTS)}


def _write(folder, start, receipts):
    runtime = open_runtime(folder)
    for batch in batches(start):
        send(runtime, batch)
        os.write(receipts, b".")


def main(folder, kills):
    with open_runtime(folder / "warm-up") as runtime:
        send(runtime, next(batches()))
    rng, acknowledged = random.Random(1), 0
    for kill in range(kills):
        reading, writing = os.pipe()
        if not (writer := os.fork()):
            try:
                _write(folder / "state", acknowledged, writing)
            finally:
                os._exit(1)
        os.close(writing)
        if kill % 3:  # the other kills come while it opens the state
            acknowledged += len(os.read(reading, 1))
        time.sleep(rng.uniform(0, 0.02))
        os.kill(writer, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]) == -signal.SIGKILL
        with os.fdopen(reading, "rb") as receipts:
            acknowledged += len(receipts.read())
        with closing(SqliteStore(folder / "state")) as store:
            print(json.dumps({"acknowledged": acknowledged} | state_of(store)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
