"""`tagstream webhook`: where a site's results are pushed, and what could not be delivered."""

import click
import orjson

from tagstream.errors import InvalidSetting
from tagstream.messages_pb2 import Webhook
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.publisher import outbox
from tagstream_services.sites import webhooks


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
@options.site_and_store(create=True)
def set_(url: str, secret: str | None, replays: bool, site: str, store: Store) -> None:
    """Deliver the site's results to URL from now on, and print the secret that signs them."""
    setting = webhooks.set_webhook(store, site, url, secret, replays=replays)
    webhooks.confirm_webhook(store, site, setting)
    click.echo(f"Results of site {site} go to {url}, signed with this secret:", err=True)
    click.echo(setting.secret)


@webhook.command()
@options.as_json
@options.site_and_store()
def show(as_json: bool, site: str, store: Store) -> None:
    """Show the address, how many deliveries wait or have failed, and why the next in line last failed."""
    setting = webhooks.site_webhook(store, site)
    figures = {
        "url": setting.url if setting else None,
        "replays": bool(setting and setting.replays),
        "waiting": store.count(site, outbox.OUTBOX),
        "failed": store.count(site, outbox.FAILED),
        "error": outbox.recent_error(store, site),
    }
    if as_json:
        click.echo(orjson.dumps(figures))
        return
    for name, value in (figures | {"replays": "yes" if figures["replays"] else "no"}).items():
        click.echo(f"{name:9}{'none' if value is None else value}")


@webhook.command()
@options.site_and_store()
def remove(site: str, store: Store) -> None:
    """Stop pushing, and forget the secret. What already waits is kept for the next webhook."""
    _require_webhook(store, site)
    webhooks.remove_webhook(store, site)
    webhooks.confirm_webhook(store, site, None)
    click.echo(f"Site {site} has no webhook now.", err=True)


@webhook.command()
@options.site_and_store()
def failed(site: str, store: Store) -> None:
    """Print a JSON line for each delivery that was given up."""
    for delivery in outbox.failed(store, site):
        line = {"id": delivery.id, "attempts": delivery.attempts, "error": delivery.error}
        click.echo(orjson.dumps(line | {"body": orjson.loads(delivery.body)}))


@webhook.command()
@click.option("--all", "everything", is_flag=True, help="Send every post's latest result and answer, failed or not.")
@options.site_and_store()
def resend(everything: bool, site: str, store: Store) -> None:
    """Queue the failed deliveries again. The running server or publisher sends them."""
    setting = _require_webhook(store, site)
    count = outbox.resend_all(store, site) if everything else outbox.resend_failed(store, site)
    click.echo(f"Deliveries queued for {setting.url}: {count:,}.", err=True)


def _require_webhook(store: Store, site: str) -> Webhook:
    if (setting := webhooks.site_webhook(store, site)) is None:
        raise InvalidSetting(f"site {site} has no webhook: give it one with `tagstream webhook set URL`")
    return setting
