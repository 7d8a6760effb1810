"""`tagstream keys`: who may call the HTTP API."""

import click

from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.sites.keys import create_key, read_keys, revoke_key


@click.group()
def keys() -> None:
    """Make, list and revoke a site's keys. From the first key on, every site needs one."""


@keys.command()
@click.option("--publishable", is_flag=True, help="A key for web pages, which can only call suggest.")
@click.option("--origin", "origins", multiple=True, help="Where those pages are, as https://HOST. May be repeated.")
@options.site_and_store(create=True)
def create(publishable: bool, origins: tuple[str, ...], site: str, store: Store) -> None:
    """Print a new key: a secret one, for the site's own server, unless --publishable is given."""
    click.echo(create_key(store, site, "publishable" if publishable else "secret", origins))
    click.echo(f"This key for site {site} is shown only once.", err=True)


@keys.command("list")
@options.site_and_store()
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
