"""`tagstream connector`: the log of writes, undoing them, the webhook's settings, and disconnecting."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import click
import orjson

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.messages_pb2 import WriteState
from tagstream.stores.base import Store
from tagstream_services.cli import options, platforms
from tagstream_services.cli.options import printable
from tagstream_services.connectors.platforms import adapter
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.connection import WEBHOOK_PATH, remove_connection, require_connection
from tagstream_services.sites.models import check_exists


@click.group()
def connector() -> None:
    """See and undo what `tagstream connect` has written."""


@connector.command("log")
@click.option("--since", metavar="TIME", help="Only writes from this date or time on; UTC without a zone.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each.")
@options.site_and_store(read_only=True)
def show_log(since: str | None, as_json: bool, site: str, store: Store) -> None:
    """List the writes to the platform, oldest first."""
    from tagstream_services.connectors.records import Records
    from tagstream_services.connectors.writer import describe_write

    check_exists(store, site)
    for _, write in Records(store, site).writes_since(options.parse_time("--since", since) or 0):
        time = f"{datetime.fromtimestamp(write.time_ms // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
        state = WriteState.Name(write.state).removeprefix("WRITE_STATE_").lower()
        if as_json:
            tags = [{"tag": tag.name, "confidence": round(tag.confidence, 4)} for tag in write.tags]
            row = {"time": time, "id": write.post, "write": "comment" if write.is_comment else "apply", "tags": tags}
            click.echo(orjson.dumps(row | {"state": state, "error": write.error or None}))
        else:
            click.echo(
                printable(f"{time}  {state:7}  post {write.post}: {describe_write(write)}  {write.error}").rstrip()
            )


@connector.command()
@click.option("--since", metavar="TIME", required=True, help="A date or time; UTC without a zone.")
@platforms.token
@options.site
@options.deployment
def undo(since: str, token: str, site: str, deployment: Deployment) -> None:
    """Take back the tags and comments that were written since a time. Tags that a person has confirmed stay."""
    from tagstream_services.connectors.sync import Synchronizer
    from tagstream_services.connectors.undo import undo_writes
    from tagstream_services.connectors.writer import WriteSettings

    since_ms = options.parse_time("--since", since) or 0
    if not token:
        raise click.UsageError("this needs the token: set TAGSTREAM_TOKEN, or give --token-file")
    with deployment.open(options.pipeline(), create=False) as runtime:
        platform, found = platforms.open_platform(stored := require_connection(runtime.store, site), token)
        if found.source != stored.source:
            raise InvalidSetting(f"{stored.url} is now another repository: connect to the new address first")
        widest, _ = platforms.open_platform(replace(stored, pull_requests=True, private=True), token)
        with closing(platform.client), closing(widest.client):
            outcomes = undo_writes(Synchronizer(runtime, site, platform, WriteSettings()), widest, since_ms)
    click.echo(f"Writes undone: {outcomes['undone']:,}. Confirmed by people, and left: {outcomes['confirmed']:,}.")
    if outcomes["failed"]:
        raise Unavailable(f"{outcomes['failed']:,} writes could not be undone: run the command again")


@connector.command()
@options.site_and_store(read_only=True)
def webhook(site: str, store: Store) -> None:
    """Print what to enter in the platform's form for a new webhook, its secret included."""
    connection = require_connection(store, site)
    click.echo(
        f"address       the gateway's public address, followed by {WEBHOOK_PATH.format(site=site)}\n"
        "content type  application/json\n"
        f"events        {adapter(connection.platform).webhook_events}\n"
        f"secret        {connection.webhook_secret}"
    )


@connector.command()
@options.site_and_store()
def remove(site: str, store: Store) -> None:
    """Forget the platform's address and the webhook's secret. What the site has learned stays, as does the log."""
    url = require_connection(store, site).url
    remove_connection(store, site)
    click.echo(f"Site {site} is no longer connected to {url}. Stop any `tagstream connect` that still runs.", err=True)
