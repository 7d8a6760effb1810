"""The `tagstream` command. Its modules import what is slow inside the commands, so that `--help` is quick."""

import io
import os
import sys

import click

from tagstream.errors import TagstreamError
from tagstream_services.cli import (
    answer,
    backup,
    dead_letters,
    keys,
    rebuild,
    replay,
    serve,
    settings,
    status,
    suggest,
    webhook,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tagstream")
def tagstream() -> None:
    """Live tag suggestions for very short texts.

    Each setting is also an environment variable: --state is TAGSTREAM_STATE, and so on.
    """


tagstream.add_command(replay.replay)
tagstream.add_command(suggest.suggest)
tagstream.add_command(status.status)
tagstream.add_command(status.repair)
tagstream.add_command(settings.configure)
tagstream.add_command(serve.serve)
tagstream.add_command(keys.keys)
tagstream.add_command(settings.tags)
tagstream.add_command(rebuild.rebuild)
tagstream.add_command(backup.export)
tagstream.add_command(backup.import_)
tagstream.add_command(webhook.webhook)
tagstream.add_command(dead_letters.dead_letters)
tagstream.add_command(serve.run)
tagstream.add_command(answer.answer)
tagstream.add_command(answer.train_answers)


def main() -> None:
    # The matrices are small, and the services scale by process: more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # tags come in any script, and a terminal's encoding may not
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        tagstream()
    except TagstreamError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
