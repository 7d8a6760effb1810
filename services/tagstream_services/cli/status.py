"""`tagstream status`: what a site has learned, and whether the services keep up."""

from contextlib import closing

import click
import orjson

from tagstream_services.cli import options
from tagstream_services.deployment import Deployment
from tagstream_services.status import site_status


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.site
@options.deployment
def status(as_json: bool, site: str, deployment: Deployment) -> None:
    """Show a site's posts, tags, settings and fingerprint and, on Kafka, each service's lag."""
    with closing(deployment.open_store(create=False)) as store:
        figures = site_status(store, site)
    lags = {}
    if deployment.kafka:
        from tagstream_services.kafka import lag

        lags = lag.lags(deployment.kafka)
    if as_json:
        click.echo(orjson.dumps(figures | ({"lag": lags} if lags else {})))
        return
    for name, value in (figures | {f"{service} lag": waiting for service, waiting in lags.items()}).items():
        click.echo(f"{name.replace('_', ' '):15}{f'{value:,}' if isinstance(value, int) else value}")
