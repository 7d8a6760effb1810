"""`tagstream groups`: checking the groups file, routing by it, and moving a site between its groups."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import click

from tagstream.errors import TagstreamError
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.gateway.nginx import nginx_config
from tagstream_services.runtime.deployment import GroupedDeployment
from tagstream_services.runtime.kafka.site_groups import Group, GroupsFile, SiteGroups


@click.group("groups")
def site_groups() -> None:
    """Spread sites over several groups of services, each with its own topics and Redis."""


@site_groups.command()
@options.all_groups
def check(groups: GroupedDeployment) -> None:
    """Compare the groups file with what each Redis holds. Exits with 1 if it would part a site from its data."""
    listed, stores, faults = groups.file.current(), dict[Group, Store](), list[tuple[str, str]]()
    click.echo(f"{'group':20}{'listed':>8}{'stored':>8}  topics")
    with ExitStack() as stack:
        for group in listed.groups.values():
            try:
                stores[group] = stack.enter_context(closing(groups.for_group(group).open_store()))
            except TagstreamError as error:
                faults.append(("Error", f"group {group.name}: {error}"))
            stored = f"{len(stores[group].sites()):,}" if group in stores else "?"
            click.echo(f"{group.name:20}{len(listed.sites_of(group)):8,}{stored:>8}  {group.topic_prefix}.*")
        try:
            groups.check_apart(stores)
            faults += _misplaced_sites(listed, stores)
        except TagstreamError as error:
            faults.append(("Error", str(error)))
    for label, line in faults:
        click.echo(f"{label}: {line}", err=True)
    if "Error" in dict(faults):
        raise SystemExit(1)


@site_groups.command()
@options.setting("--groups-file", type=click.Path(path_type=Path), metavar="FILE", required=True, help="The groups.")
def nginx(groups_file: Path) -> None:
    """Print the upstreams and the map with which nginx sends each site's requests to its group."""
    click.echo("\n".join(nginx_config(GroupsFile(groups_file).current())))


@site_groups.command()
@options.site
@options.all_groups
def copy(site: str, groups: GroupedDeployment) -> None:
    """Copy a site that is listed under [moving] to its next group, with its keys, webhook and results."""
    from tagstream_services.operations.moves import copy_site

    group, posts, fingerprint = copy_site(groups, site)
    click.echo(
        f"Site {site} has {posts:,} posts and the fingerprint {fingerprint} in both groups.\n"
        f"Now list it in group {group.name}, take it out of [moving], and update the proxy.",
        err=True,
    )


@site_groups.command()
@options.site
@click.option("--group", required=True, help="The group to drop it from.")
@click.option("--force", is_flag=True, help="Even if the site's own group may lack some of it.")
@options.all_groups
def drop(site: str, group: str, force: bool, groups: GroupedDeployment) -> None:
    """Remove a site from the Redis of a group that it has left, or was to move to."""
    from tagstream_services.operations.moves import drop_site

    remaining = drop_site(groups, site, groups.file.current().named(group), force=force)
    for sentence in (f"The Redis of group {group} no longer holds site {site}.", *remaining):
        click.echo(sentence, err=True)


def _misplaced_sites(listed: SiteGroups, stores: dict[Group, Store]) -> Iterator[tuple[str, str]]:
    from tagstream_services.operations.moves import is_spare, not_spare

    for site, group in listed.moving.items():
        yield "Warning", f"site {site} takes no changes, as it is moving to group {group.name}"
    for group, store in stores.items():
        for site in store.sites():
            if (own := listed.sites.get(site)) is None:
                yield "Error", f"group {group.name} holds site {site}, which is in no group: add it to its `sites`"
            elif own == group or own not in stores:
                continue
            elif not is_spare(store, site, stores[own]):
                yield "Error", not_spare(site, group)
            elif listed.moving.get(site) != group:
                command = f"tagstream groups drop --site {site} --group {group.name}"
                yield "Warning", f"group {group.name} holds a spare copy of site {site}: `{command}` removes it"
