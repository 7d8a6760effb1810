"""`python -m deploy.local`: what `make up`, `make down`, `make demo` and `make models` run."""

import hashlib
import os
import shutil
import sysconfig
from pathlib import Path

import click

from deploy.local import programs
from deploy.local.process import HOST, LaunchError, PortTaken, require_free
from deploy.local.services import TAGSTREAM
from deploy.local.stack import Ports, Stack
from tagstream.text.taggers import SPACY_MODELS

PORT = click.IntRange(1, 65_500)
SAMPLE = Path(__file__).resolve().parents[2] / "examples/sample.jsonl"

folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(__file__).parents[2] / ".local/stack",
    help="Where data, logs and pid files go.",
)


@click.group(context_settings={"show_default": True})
def commands() -> None:
    """Run Tagstream on this machine, on real Kafka and Redis."""


@commands.command()
@folder_option
@click.option("--kafka-port", type=PORT, default=Ports.kafka, help="The controller takes the next one.")
@click.option("--redis-port", type=PORT, default=Ports.redis)
@click.option("--metrics-port", type=PORT, default=Ports.metrics, help="The first of one for each service.")
@click.option("--gateway-port", type=PORT, default=Ports.gateway)
@click.option("--prometheus-port", type=PORT, default=Ports.prometheus)
def up(
    folder: Path, kafka_port: int, redis_port: int, metrics_port: int, gateway_port: int, prometheus_port: int
) -> None:
    """Start Kafka, Redis, the services and, where it installs, Prometheus, and wait until they are ready."""
    stack = Stack(folder, Ports(kafka_port, redis_port, metrics_port, gateway_port, prometheus_port))
    click.echo("Starting Kafka, Redis, Prometheus and the services...", err=True)
    try:
        stack.up()
    except PortTaken as error:
        raise LaunchError(
            f"{error} Free it, or give `make up` a PORT, KAFKA_PORT, REDIS_PORT, METRICS_PORT or PROMETHEUS_PORT."
        ) from error
    click.echo(f"\n  {'kafka':10} {stack.kafka.address}\n  {'redis':10} {stack.redis.url}")
    alerts = f"{stack.prometheus.url}/api/v1/alerts" if stack.prometheus.running else "not running"
    click.echo(f"  {'prometheus':10} {alerts}")
    for service in stack.services:
        click.echo(f"  {service.name:10} http://{HOST}:{service.metrics_port}/metrics")
    tagstream = os.path.relpath(TAGSTREAM)
    click.echo(
        f"\nTagstream is up. Try it at {stack.gateway.url}, or here:\n\n"
        f"  export TAGSTREAM_KAFKA={stack.kafka.address} TAGSTREAM_REDIS={stack.redis.url}\n"
        f"  {tagstream} replay examples/sample.jsonl\n"
        f'  {tagstream} suggest "Why is my sourdough bread so dense?"\n'
        f"  {tagstream} status\n\n"
        f"Logs and data are in {os.path.relpath(folder)}. `make down` stops everything and keeps the data."
    )


@commands.command()
@folder_option
def down(folder: Path) -> None:
    """Stop everything that `up` started."""
    Stack(folder, Ports()).down()
    click.echo(f"Tagstream is down. To forget its data, delete {os.path.relpath(folder)}.", err=True)


@commands.command()
@click.argument("languages", nargs=-1, type=click.Choice(list(SPACY_MODELS)))
def models(languages: tuple[str, ...]) -> None:
    """Install spaCy's English and German models, or those for LANGUAGES, into this Python environment."""
    for model in (SPACY_MODELS[language] for language in languages or ("en", "de")):
        shutil.copytree(programs.spacy_model(model), sysconfig.get_path("purelib"), dirs_exist_ok=True)


@commands.command()
def port() -> None:
    """Print the gateway's usual port or, if that is taken, 0 for any free one."""
    try:
        require_free(Ports.gateway, "the gateway")
    except PortTaken:
        click.echo(0)
    else:
        click.echo(Ports.gateway)


@commands.command()
@click.argument("file", type=Path)
def demo_state(file: Path) -> None:
    """Print the folder in which `make demo` keeps the state that starts from FILE."""
    path = file.resolve()
    suffix = "" if path == SAMPLE else "-" + hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
    click.echo(f".local/demo{suffix}")


if __name__ == "__main__":
    try:
        commands()
    except LaunchError as error:
        raise SystemExit(f"Error: {error}") from None
