"""`tagstream run`: one service on Kafka."""

import logging
from contextlib import closing

import click

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import TextSettings
from tagstream.text.settings import with_defaults
from tagstream_services.cli import options
from tagstream_services.deployment import Deployment
from tagstream_services.gateway.settings import GatewaySettings


@click.command()
@click.argument("service")
@options.setting("--metrics-host", default="127.0.0.1", show_default=True, help="Where /metrics and /healthz listen.")
@options.setting("--metrics-port", type=click.IntRange(1, 65535), help="Their port. Without one they are not served.")
@options.gateway
@options.text_settings
@options.deployment
def run(
    service: str,
    metrics_host: str,
    metrics_port: int | None,
    gateway: GatewaySettings,
    text_settings: TextSettings,
    deployment: Deployment,
) -> None:
    """Run one SERVICE on Kafka until stopped: gateway, tokenizer, scorer, decider, learner, publisher or answerer."""
    from tagstream_services.kafka.services import run_service

    if not deployment.kafka:
        raise InvalidInput("a service needs --kafka and --redis")
    if service == "gateway":
        from tagstream_services.gateway.server import run_gateway
        from tagstream_services.kafka.health import Health, serving

        with serving(health := Health(), metrics_host, metrics_port):
            run_gateway(
                deployment, gateway, health, lambda url: logging.getLogger(__name__).info("listening at %s", url)
            )
        return
    own = {"answer_model": gateway.answer_model} if service == "answerer" else {}
    with closing(deployment.open_redis()) as store:
        run_service(service, deployment.kafka, store, with_defaults(text_settings), metrics_host, metrics_port, **own)
