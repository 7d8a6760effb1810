"""`tagstream configure` and `keys`: a site's settings, and who may call the HTTP API."""

from contextlib import closing

import click

from tagstream.decision.policy import parse_miss_cost
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.keys import create_key, read_keys, revoke_key
from tagstream_services.sites.settings import configure_site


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
def keys() -> None:
    """Make, list and revoke a site's keys. From the first key on, every site needs one."""


@keys.command()
@click.option("--publishable", is_flag=True, help="A key for web pages, which can only call suggest and look up tags.")
@click.option("--origin", "origins", multiple=True, help="Where those pages are, as https://HOST. May be repeated.")
@options.site_and_store(create=True)
def create(publishable: bool, origins: tuple[str, ...], site: str, store: Store) -> None:
    """Print a new key: a secret one, for the site's own server, unless --publishable is given."""
    click.echo(create_key(store, site, "publishable" if publishable else "secret", origins))
    click.echo(f"This key for site {site} is shown only once.", err=True)


@keys.command("list")
@options.site_and_store(read_only=True)
def list_keys(site: str, store: Store) -> None:
    """Show each key's id, kind, date and origins."""
    found = read_keys(store, site) or {}
    for key in found.values():
        click.echo(f"{key.id}  {key.kind:11}  {key.created_at}  {' '.join(key.origins)}".rstrip())
    if not found:
        click.echo(f"Site {site} has no keys.", err=True)


@keys.command()
@click.argument("key")
@options.site_and_store()
def revoke(key: str, site: str, store: Store) -> None:
    """Revoke KEY, given whole or by its id. Running gateways refuse it within a second."""
    revoke_key(store, site, key)
    click.echo("The key is revoked.", err=True)
