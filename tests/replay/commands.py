"""Running `tagstream` commands, and the posts that they are given."""

import json
import signal
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from tagstream.events import event_from_json
from tagstream_services.cli import tagstream
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.runtime.deployment import Deployment

TOPICS = {
    "baking": "why is my sourdough loaf so dense",
    "coffee": "how finely to grind beans for espresso",
    "knives": "sharpening a very dull blade",
}


def run(*arguments, input=None):
    """In this process, which spares each command the imports. Expected failures are raised."""
    result = CliRunner().invoke(tagstream, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def figures(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def posts(count, first=0):
    """Post `n` is written `n` minutes into 2024."""
    topics = list(TOPICS.items())
    return [
        {
            "id": str(n),
            "text": f"{topics[n % 3][1]} batch{n % 7}",
            "tags": [topics[n % 3][0]],
            "created_at": f"2024-01-01T{n // 60 % 24:02}:{n % 60:02}:00Z",
        }
        for n in range(first, first + count)
    ]


def lines(rows):
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def write(name, rows):
    Path(name).write_text(lines(rows))
    return name


def status(state="s", site="default"):
    return figures("status", "--state", state, "--site", site)


def send_live(rows, state="s"):
    """As the gateway does."""
    with Deployment(Path(state)).open(PIPELINE) as runtime:
        assert not runtime.send(POSTS, [event_from_json(row, "default") for row in rows])


_KILLED_IMPORT = """
import os, signal
from tagstream_services.cli import tagstream
from tagstream_services.operations import backup

def load_some(store, model, entries, time_ms, load=backup._load):
    load(store, model, backup.islice(entries, 10), time_ms)
    os.kill(os.getpid(), signal.SIGKILL)

backup._load = load_some
tagstream()
"""


def kill_import(*arguments):
    """Run `tagstream import`, and `kill -9` it once it has stored ten entries."""
    command = [sys.executable, "-c", _KILLED_IMPORT, "import", *arguments]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL


def clean_build(rows, *settings):
    run("replay", write("clean.jsonl", rows), "--state", "clean", *settings)
    return status("clean")["fingerprint"]
