"""What a run did and saw, as one JSON object a line. Each has a `kind`, and `at`, in seconds of the wall clock."""

import threading
import time
from collections import defaultdict

import orjson


class History:
    """Safe across threads."""

    def __init__(self, path):
        self.path = path
        self._file = path.open("wb")
        self._lock = threading.Lock()

    def add(self, kind, **fields):
        line = orjson.dumps({"kind": kind, "at": time.time()} | fields, option=orjson.OPT_APPEND_NEWLINE)
        with self._lock:
            self._file.write(line)
            self._file.flush()

    def close(self):
        self._file.close()


def read(path):
    """The lines by kind, each kind in the order of writing."""
    lines = defaultdict(list)
    with path.open("rb") as file:
        for line in map(orjson.loads, file):
            lines[line["kind"]].append(line)
    return lines
