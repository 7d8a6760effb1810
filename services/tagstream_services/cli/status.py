"""`tagstream status`: what a site has learned, and whether the services run and keep up."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import click
import orjson

from tagstream.errors import InvalidInput, TagstreamError
from tagstream_services.cli import options
from tagstream_services.deployment import Deployment
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.models import check_exists
from tagstream_services.status import site_status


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
        except TagstreamError as error:
            self.errors.append(str(error))


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.site
@options.deployment
def status(as_json: bool, site: str, deployment: Deployment) -> None:
    """Show a site's posts, tags, settings and fingerprint and, on Kafka, each service's instances and lag.

    If Kafka or Redis cannot be used, this shows what the other knows, and exits with 1.
    """
    if deployment.kafka:
        found = _ask_servers(deployment, deployment.kafka, site)
    else:
        with closing(deployment.open_store(create=False)) as store:
            found = _Findings(site_status(store, site))
            try:
                check_exists(store, site)
            except InvalidInput as error:
                found.warnings.append(str(error))
    if as_json:
        faults = {"warnings": found.warnings, "errors": found.errors} if deployment.kafka else {}
        click.echo(orjson.dumps(found.site | found.services | faults))
    elif tables := "\n\n".join(_tables(found)):
        click.echo(tables)
    for label, lines in (("Warning", found.warnings), ("Error", found.errors)):
        for line in lines:
            click.echo(f"{label}: {line}", err=True)
    if found.errors:
        raise SystemExit(1)


def _ask_servers(deployment: Deployment, kafka: KafkaSettings, site: str) -> _Findings:
    from tagstream_services.kafka.checkup import check_up

    found = _Findings()
    with found.noting_errors(), closing(deployment.open_redis()) as store:
        found.site = site_status(store, site)
        if not store.logs_writes():
            found.warnings.append("a crash of Redis would lose recent keys and settings: set appendonly yes")
    with found.noting_errors():
        checkup = check_up(kafka)
        found.services = {"lag": checkup.lag, "instances": checkup.instances}
        found.warnings += checkup.warnings
    return found


def _tables(found: _Findings) -> Iterator[str]:
    if found.site:
        yield "\n".join(
            f"{name.replace('_', ' '):15}{f'{value:,}' if isinstance(value, int) else value}"
            for name, value in found.site.items()
        )
    if found.services:
        rows = [
            (name, f"{count} running" if count else "not running", f"{found.services['lag'][name]:,}")
            for name, count in found.services["instances"].items()
        ]
        yield "\n".join("{:15}{:12}{:>11}".format(*row) for row in [("service", "instances", "lag"), *rows])
