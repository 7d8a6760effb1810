"""`tagstream webhook`: where a site's results are pushed, and what could not be delivered."""

from contextlib import suppress
from datetime import UTC, datetime

import click
import orjson

from tagstream.errors import DamagedState
from tagstream.events import now_ms
from tagstream.messages_pb2 import Webhook
from tagstream.stores.base import Store, Transaction
from tagstream_services.cli import options
from tagstream_services.publisher import outbox
from tagstream_services.sites import webhooks

_overlap = click.option(
    "--overlap",
    type=float,
    metavar="HOURS",
    help=f"How long a replaced secret signs too; 0 if it has leaked. [default: {webhooks.OVERLAP_HOURS}]",
)


@click.group()
def webhook() -> None:
    """Push a site's results to its own address."""


@webhook.command("set")
@click.argument("url")
@click.option(
    "--secret",
    envvar="TAGSTREAM_WEBHOOK_SECRET",
    help="The signing secret, as whsec_BASE64; also TAGSTREAM_WEBHOOK_SECRET. [default: the site's, or a new one]",
)
@click.option("--replays", is_flag=True, help="Push the results of replayed history too.")
@_overlap
@options.site_and_store(create=True)
def set_(url: str, secret: str | None, replays: bool, overlap: float | None, site: str, store: Store) -> None:
    """Deliver the site's results to URL from now on, and print the secret that signs them."""
    old = None
    with suppress(DamagedState):  # a given secret replaces a damaged setting
        old = webhooks.site_webhook(store, site)
    setting = webhooks.set_webhook(store, site, url, secret, replays=replays, overlap_hours=overlap)
    if old and old.disabled:
        count = outbox.resend_failed(store, site)
        click.echo(f"The webhook is enabled again. Failed deliveries queued: {count:,}.", err=True)
    _print_secret(store, site, old, setting)


@webhook.command()
@click.option(
    "--secret",
    envvar="TAGSTREAM_WEBHOOK_SECRET",
    help="The next secret, as whsec_BASE64; also TAGSTREAM_WEBHOOK_SECRET. [default: a new one]",
)
@_overlap
@options.site_and_store()
def rotate(secret: str | None, overlap: float | None, site: str, store: Store) -> None:
    """Replace the signing secret, and print the new one. Both sign until the overlap ends."""
    old = webhooks.site_webhook(store, site)
    _print_secret(store, site, old, webhooks.rotate_secret(store, site, secret, overlap_hours=overlap))


@webhook.command()
@options.as_json
@options.site_and_store(read_only=True)
def show(as_json: bool, site: str, store: Store) -> None:
    """Show the address and its state, how many deliveries wait or have failed, and why the next in line last failed."""
    setting = webhooks.site_webhook(store, site)
    figures = {
        "url": setting.url if setting else None,
        "replays": bool(setting and setting.replays),
        "disabled": bool(setting and setting.disabled),
        "overlap": _overlap_end(setting) if setting else None,
        "waiting": store.count(site, outbox.OUTBOX),
        "failed": store.count(site, outbox.FAILED),
        "error": outbox.recent_error(store, site),
    }
    if as_json:
        click.echo(orjson.dumps(figures))
    else:
        words = {name: "yes" if figures[name] else "no" for name in ("replays", "disabled")}
        words["overlap"] = f"until {figures['overlap']}" if figures["overlap"] else "none"
        for name, value in (figures | words).items():
            click.echo(f"{name:9}{'none' if value is None else value}")
    if figures["disabled"]:
        click.echo(f"Warning: {webhooks.disabled_notice(site)}", err=True)


@webhook.command()
@options.site_and_store()
def remove(site: str, store: Store) -> None:
    """Stop pushing, and forget the secret. What already waits is kept for the next webhook."""
    webhooks.require_webhook(Transaction(store), site)
    webhooks.remove_webhook(store, site)
    webhooks.confirm_webhook(store, site, None)
    click.echo(f"Site {site} has no webhook now.", err=True)


@webhook.command()
@options.site_and_store(read_only=True)
def failed(site: str, store: Store) -> None:
    """Print a JSON line for each delivery that was given up."""
    for delivery in outbox.failed(store, site):
        line = {"id": delivery.id, "attempts": delivery.attempts, "error": delivery.error}
        click.echo(orjson.dumps(line | {"body": orjson.loads(delivery.body)}))


@webhook.command()
@click.option("--all", "everything", is_flag=True, help="Send every post's latest result and answer, failed or not.")
@options.site_and_store()
def resend(everything: bool, site: str, store: Store) -> None:
    """Queue the failed deliveries again, and enable a disabled webhook. The running server or publisher sends them."""
    setting = webhooks.enable_webhook(store, site)
    count = outbox.resend_all(store, site) if everything else outbox.resend_failed(store, site)
    click.echo(f"Deliveries queued for {setting.url}: {count:,}.", err=True)


def _print_secret(store: Store, site: str, old: Webhook | None, setting: Webhook) -> None:
    webhooks.confirm_webhook(store, site, setting)
    if old and old.secret != setting.secret and _overlap_end(old) and old.previous_secret != setting.secret:
        click.echo("Warning: the secret that the last rotation replaced signs no longer.", err=True)
    if end := _overlap_end(setting):
        click.echo(f"The previous secret signs too, until {end}.", err=True)
    if setting.disabled:
        click.echo(f"Warning: {webhooks.disabled_notice(site)}", err=True)
    click.echo(f"Results of site {site} go to {setting.url}, signed with this secret:", err=True)
    click.echo(setting.secret)


def _overlap_end(setting: Webhook) -> str | None:
    if len(webhooks.signing_secrets(setting, now_ms())) == 1:
        return None
    return datetime.fromtimestamp(setting.previous_secret_until_ms / 1000, UTC).isoformat(timespec="seconds")
