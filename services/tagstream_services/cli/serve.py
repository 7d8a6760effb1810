"""`tagstream serve`: the HTTP API and its pages."""

import click

from tagstream_services.cli import options
from tagstream_services.deployment import Deployment
from tagstream_services.gateway.settings import GatewaySettings


@click.command()
@options.gateway
@options.deployment
def serve(gateway: GatewaySettings, deployment: Deployment) -> None:
    """Serve the HTTP API, the tag box and the try-it page. With --state, this is the whole product."""
    click.echo("Starting. The first start after an install compiles the model, in about half a minute.", err=True)
    from tagstream_services.gateway.server import run_gateway
    from tagstream_services.kafka.health import Health

    run_gateway(
        deployment, gateway, Health(), lambda url: click.echo(f"Tagstream is at {url} (Ctrl-C stops it)", err=True)
    )
