"""`tagstream configure`: a site's settings."""

from contextlib import closing
from dataclasses import replace

import click

from tagstream.decision.policy import parse_miss_cost
from tagstream.messages_pb2 import TextSettings
from tagstream_services import documents
from tagstream_services.cli import options
from tagstream_services.deployment import Deployment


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
    cost = None if miss_cost is None else parse_miss_cost(miss_cost)
    with closing(deployment.open_store()) as store:
        documents.choose_text_settings(store, site, text_settings)
        if cost is not None:
            documents.change_policy(store, site, lambda policy: replace(policy, miss_cost=cost))
    click.echo(f"Site {site} is configured.", err=True)
