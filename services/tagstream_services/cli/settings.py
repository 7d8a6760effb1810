"""`tagstream configure` and `tagstream tags`: a site's settings, blocked tags and aliases."""

from collections.abc import Callable
from contextlib import closing

import click
import orjson

from tagstream.decision.policy import Policy, parse_miss_cost
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.cli.options import printable
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.models import check_exists
from tagstream_services.sites.settings import change_policy, configure_site, site_policy


@click.command()
@options.site
@options.text_settings
@options.setting(
    "--miss-cost",
    metavar="RATIO|counts|f1",
    help="What a missed tag costs against a wrong one. It moves `selected`, and nothing else. [for a new site: f1]",
)
@options.deployment
def configure(site: str, text_settings: TextSettings, miss_cost: str | None, deployment: Deployment) -> None:
    """Change the settings that are given. All but the miss cost are fixed once the site has learned a post."""
    if miss_cost is not None:
        parse_miss_cost(miss_cost)  # before a state is created for nothing
    with closing(deployment.open_store()) as store:
        configure_site(store, site, text_settings, miss_cost)
    click.echo(f"Site {site} is configured.", err=True)


@click.group()
def tags() -> None:
    """Block tags and make aliases. Each change acts at once, and can be undone."""


@tags.command()
@click.argument("tag")
@options.site_and_store()
def block(tag: str, site: str, store: Store) -> None:
    """Never suggest TAG."""
    _change(store, site, lambda policy: policy.block(tag), f"{tag!r} is blocked")


@tags.command()
@click.argument("tag")
@options.site_and_store()
def unblock(tag: str, site: str, store: Store) -> None:
    """Suggest TAG again."""
    _change(store, site, lambda policy: policy.unblock(tag), f"{tag!r} is not blocked")


@tags.command()
@click.argument("tag")
@click.argument("target")
@options.site_and_store()
def alias(tag: str, target: str, site: str, store: Store) -> None:
    """Suggest TARGET wherever TAG would be suggested."""
    _change(store, site, lambda policy: policy.alias(tag, target), f"{tag!r} is an alias of {target!r}")


@tags.command()
@click.argument("tag")
@options.site_and_store()
def unalias(tag: str, site: str, store: Store) -> None:
    """Let TAG stand for itself again."""
    _change(store, site, lambda policy: policy.unalias(tag), f"{tag!r} is not an alias")


@tags.command()
@options.as_json
@options.site_and_store()
def rules(as_json: bool, site: str, store: Store) -> None:
    """Show the blocked tags and the aliases."""
    check_exists(store, site)
    moderation = site_policy(store, site).rules_to_json()
    if as_json:
        click.echo(orjson.dumps(moderation))
        return
    for tag in moderation["blocked"]:
        click.echo(printable(f"blocked  {tag}"))
    for tag, target in moderation["aliases"].items():
        click.echo(printable(f"alias    {tag} -> {target}"))


def _change(store: Store, site: str, change: Callable[[Policy], Policy], outcome: str) -> None:
    check_exists(store, site)
    click.echo(f"Now {outcome}." if change_policy(store, site, change) else f"Nothing changed: {outcome}.", err=True)
