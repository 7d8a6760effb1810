"""The `tagstream` command. Its modules import what is slow inside the commands, so that `--help` is quick."""

import io
import os
import sys

# The matrices are small, and the services scale by process: more threads would only spin. NumPy reads this on import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import click

from tagstream.errors import TagstreamError
from tagstream_services.cli import (
    answer,
    audit,
    backup,
    connect,
    connector,
    dead_letters,
    erase,
    groups,
    posts,
    rebuild,
    replay,
    serve,
    settings,
    status,
    suggest,
    tags,
    webhook,
)

COMMANDS = [
    *(replay.replay, suggest.suggest, serve.serve, serve.run, answer.answer, answer.train_answers),
    *(connect.connect, connector.connector),
    *(settings.configure, settings.keys, webhook.webhook),
    *(tags.tags, posts.posts, audit.audit, audit.review, erase.erase),
    *(status.status, status.repair, rebuild.rebuild, backup.export, backup.import_, dead_letters.dead_letters),
    groups.site_groups,
]


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tagstream")
def tagstream() -> None:
    """Live tag suggestions for titles and whole posts.

    Each setting is also an environment variable: --state is TAGSTREAM_STATE, and so on.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # tags come in any script, and a terminal's encoding may not
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        tagstream()
    except TagstreamError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
