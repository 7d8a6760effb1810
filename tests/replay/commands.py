"""Running `tagstream` commands, and the posts that they are given."""

import json
from pathlib import Path

from click.testing import CliRunner

from tagstream_services.cli import tagstream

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


def clean_build(rows, *settings):
    run("replay", write("clean.jsonl", rows), "--state", "clean", *settings)
    return status("clean")["fingerprint"]
