"""`tagstream status` and `tagstream repair`: what a site has learned, what is wrong, and whether services keep up."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import click
import orjson

from tagstream.errors import DamagedState, InvalidSetting, ServerRefused, Unavailable
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.models import check_exists


@dataclass
class _Findings:
    site: dict[str, Any] = field(default_factory=dict)
    services: dict[str, dict[str, int]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except (Unavailable, ServerRefused, DamagedState) as error:
            self.errors.append(str(error))


@click.command()
@options.as_json
@options.site
@options.read_only_deployment
def status(as_json: bool, site: str, deployment: Deployment) -> None:
    """Show a site's posts, tags, settings and fingerprint and, on Kafka, each service's instances and lag.

    If the site is in trouble, or Kafka or Redis cannot be used, this shows what it can, and exits with 1.
    """
    group = deployment.describe_group(site)
    found = _Findings({"site": site} | group if group else {})  # which group it is matters most while that is down
    with found.noting_errors():
        _ask_store(deployment, site, found)
    with found.noting_errors():
        _ask_services(deployment, site, found)
    if as_json:
        faults = {"warnings": found.warnings, "errors": found.errors} if found.services or found.errors else {}
        click.echo(orjson.dumps(found.site | found.services | faults))
    elif tables := "\n\n".join(_tables(found)):
        click.echo(tables)
    for label, lines in (("Warning", found.warnings), ("Error", found.errors)):
        for line in lines:
            click.echo(f"{label}: {line}", err=True)
    if found.errors:
        raise SystemExit(1)


@click.command()
@options.site_and_store()
def repair(site: str, store: Store) -> None:
    """Discard a site's weights, tag rules, keys, webhook or connection if damaged, so that its posts flow again."""
    from tagstream_services.operations.status import discard_damaged, site_damage

    check_exists(store, site)
    for name in discard_damaged(store, site):
        click.echo(f"The {name} of site {site} are discarded.", err=True)
    if damage := site_damage(store, site):
        raise DamagedState(f"{damage}: restore the site from a backup, with `tagstream import --replace`")
    click.echo(f"The settings and weights of site {site} can be used.", err=True)


def _ask_store(deployment: Deployment, site: str, found: _Findings) -> None:
    from tagstream_services.operations.status import site_damage, site_status

    with closing(deployment.open_store(create=False)) as store:
        for other in store.sites():
            if other != site and (damage := site_damage(store, other)):
                found.warnings.append(f"site {other} is in trouble: {damage}")
        found.site |= site_status(store, site)
        if damage := found.site.pop("damage", None):
            found.errors.append(f"site {site} is in trouble: {damage}")
        if unfinished := found.site.pop("unfinished_import", None):
            found.errors.append(unfinished)
        if error := found.site.get("connector", {}).get("error"):
            found.warnings.append(f"the connector of site {site} is failing: {error}")
        try:
            check_exists(store, site)
        except InvalidSetting as error:
            click.echo(f"Warning: {error}", err=True)  # for a person only: a new deployment is not at fault


def _ask_services(deployment: Deployment, site: str, found: _Findings) -> None:
    if report := deployment.check_services(options.pipeline()):
        found.services = {"lag": report.lag, "instances": report.instances}
        found.warnings += report.warnings
        for service, sites in report.held_sites.items():
            for held in sites:
                line = f"the {service} holds back the posts of site {held}, and keeps trying: its log has the cause"
                (found.errors if held == site else found.warnings).append(line)


def _tables(found: _Findings) -> Iterator[str]:
    if found.site:
        yield "\n".join(f"{name.replace('_', ' '):14} {_shown(name, value)}" for name, value in found.site.items())
    if found.services:
        rows = [
            (name, f"{count} running" if count else "not running", f"{found.services['lag'][name]:,}")
            for name, count in found.services["instances"].items()
        ]
        yield "\n".join("{:15}{:12}{:>11}".format(*row) for row in [("service", "instances", "lag"), *rows])


def _shown(name: str, value: Any) -> str:
    if name == "connector":
        read = f"last read {value['idle_seconds']:,} s ago" if value["idle_seconds"] is not None else "not read yet"
        return f"{value['url']}, {read}"
    return f"{value:,}" if isinstance(value, int) else str(value)
