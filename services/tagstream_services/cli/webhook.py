"""`tagstream webhook`: where a site's results are pushed, and what could not be delivered."""

import time
from contextlib import closing

import click
import orjson

from tagstream.errors import InvalidInput, Unavailable
from tagstream.messages_pb2 import Webhook
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.deployment import REDIS_SYNC_SECONDS, Deployment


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
@options.site
@options.deployment
def set_(url: str, secret: str | None, replays: bool, site: str, deployment: Deployment) -> None:
    """Deliver the site's results to URL from now on, and print the secret that signs them."""
    from tagstream_services.publisher import webhooks

    with closing(deployment.open_store()) as store:
        setting = webhooks.set_webhook(store, site, url, secret, replays=replays)
        _confirm(deployment, store, site, setting)
    click.echo(f"Results of site {site} go to {url}, signed with this secret:", err=True)
    click.echo(setting.secret)


@webhook.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.site
@options.deployment
def show(as_json: bool, site: str, deployment: Deployment) -> None:
    """Show the address, how many deliveries wait or have failed, and why the next in line last failed."""
    from tagstream_services.publisher import outbox, webhooks

    with closing(deployment.open_store(create=False)) as store:
        setting = webhooks.webhook_of(store, site)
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
@options.site
@options.deployment
def remove(site: str, deployment: Deployment) -> None:
    """Stop pushing, and forget the secret. What already waits is kept for the next webhook."""
    from tagstream_services.publisher import webhooks

    with closing(deployment.open_store(create=False)) as store:
        _require_webhook(store, site)
        webhooks.remove_webhook(store, site)
        _confirm(deployment, store, site, None)
    click.echo(f"Site {site} has no webhook now.", err=True)


@webhook.command()
@options.site
@options.deployment
def failed(site: str, deployment: Deployment) -> None:
    """Print a JSON line for each delivery that was given up."""
    from tagstream_services.publisher import outbox

    with closing(deployment.open_store(create=False)) as store:
        for delivery in outbox.failed(store, site):
            line = {"id": delivery.id, "attempts": delivery.attempts, "error": delivery.error}
            click.echo(orjson.dumps(line | {"body": orjson.loads(delivery.body)}))


@webhook.command()
@click.option("--all", "everything", is_flag=True, help="Send every post's latest result and answer, failed or not.")
@options.site
@options.deployment
def resend(everything: bool, site: str, deployment: Deployment) -> None:
    """Queue the failed deliveries again. The running server or publisher sends them."""
    from tagstream_services.publisher import outbox, payloads, results

    with closing(deployment.open_store(create=False)) as store:
        setting = _require_webhook(store, site)
        count = results.resend_all(store, site) if everything else outbox.resend_failed(store, site, payloads.now_ms())
    click.echo(f"Deliveries queued for {setting.url}: {count:,}.", err=True)


def _require_webhook(store: Store, site: str) -> Webhook:
    from tagstream_services.publisher import webhooks

    if (setting := webhooks.webhook_of(store, site)) is None:
        raise InvalidInput(f"site {site} has no webhook: give it one with `tagstream webhook set URL`")
    return setting


def _confirm(deployment: Deployment, store: Store, site: str, setting: Webhook | None) -> None:
    """Kafka has no copy of a setting, so success is reported only once a crash of Redis can no longer undo it."""
    from tagstream_services.publisher import webhooks

    if deployment.redis:
        time.sleep(REDIS_SYNC_SECONDS)
        if webhooks.webhook_of(store, site) != setting:
            raise Unavailable("Redis has lost the change, or someone has made another: run the command again")
