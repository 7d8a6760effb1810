"""`tagstream serve` and `tagstream run`: the processes that run until they are stopped."""

import logging
from contextlib import closing

import click

from tagstream.messages_pb2 import TextSettings
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.cli import options
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.runtime.deployment import Deployment


@click.command()
@options.gateway
@options.group_deployment
def serve(gateway: GatewaySettings, deployment: Deployment) -> None:
    """Serve the HTTP API, the tag box and the try-it page. With --state, this is the whole product."""
    click.echo("Starting. The first start after an install compiles the model, in about a minute.", err=True)
    from tagstream_services.gateway.server import run_gateway
    from tagstream_services.monitoring.health import HealthCheck

    def announce(url: str) -> None:
        click.echo(f"Tagstream is at {url} (Ctrl-C stops it)", err=True)

    run_gateway(deployment, gateway, HealthCheck(), announce)


@click.command()
@click.argument("service")
@options.setting("--metrics-host", default="127.0.0.1", show_default=True, help="Where /metrics and /healthz listen.")
@options.setting("--metrics-port", type=click.IntRange(1, 65535), help="Their port. Without one they are not served.")
@options.gateway
@options.text_settings
@options.group_deployment
def run(
    service: str,
    metrics_host: str,
    metrics_port: int | None,
    gateway: GatewaySettings,
    text_settings: TextSettings,
    deployment: Deployment,
) -> None:
    """Run one SERVICE on Kafka until stopped: gateway, tokenizer, scorer, decider, learner, publisher or answerer."""
    from tagstream_services.monitoring.health import HealthCheck, serving_metrics
    from tagstream_services.runtime.kafka.process import run_service
    from tagstream_services.runtime.steps import Context
    from tagstream_services.sites.settings import merged

    cluster = deployment.cluster(options.pipeline(), "a service needs --kafka and --redis")
    if service == "gateway":
        from tagstream_services.gateway.server import run_gateway

        log = logging.getLogger(__name__)
        with serving_metrics(health := HealthCheck(), metrics_host, metrics_port):
            run_gateway(deployment, gateway, health, lambda url: log.info("listening at %s", url))
        return
    with closing(deployment.open_store()) as store:
        context = Context(store, merged(DEFAULT_TEXT_SETTINGS, text_settings), gateway.answer_model)
        context.sites.budget = gateway.site_memory << 20
        run_service(service, cluster, context, metrics_host, metrics_port)
