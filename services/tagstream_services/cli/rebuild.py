"""`tagstream rebuild`: a second model beside the one that serves."""

import time
from collections.abc import Iterable
from contextlib import closing

import click
import orjson

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Event, TextSettings
from tagstream.stores.base import Store
from tagstream_services.cli import options, sources
from tagstream_services.cli.sources import EventSource, FileOptions, FileSource, TopicSource, notify
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.models import check_exists, serving_model


@click.group()
def rebuild() -> None:
    """Build a second model while the first serves: start, compare, switch, and in the end drop."""


@rebuild.command()
@click.argument("file", required=False)
@options.site
@options.text_settings
@sources.keep_order
@sources.file_options
@options.deployment
def start(
    file: str | None,
    site: str,
    text_settings: TextSettings,
    keep_order: bool,
    file_options: FileOptions,
    deployment: Deployment,
) -> None:
    """Make a standby model, which learns live events from now on, and the past from FILE or else from Kafka.

    It keeps the text settings that are not given. Run this again to add another file, or after an interruption.
    """
    from tagstream_services.operations import rebuild as operation
    from tagstream_services.operations.status import describe_model

    with deployment.open(options.pipeline(), create=False) as runtime:
        check_exists(store := runtime.store, site)
        source: EventSource
        events: Iterable[Event]
        if file is not None:
            events = source = FileSource(file, site, file_options, keep_order=keep_order)
            standby = operation.start(store, site, text_settings)
        else:
            from tagstream_services.runtime.kafka.history import History

            refusal = "a state folder keeps no text to rebuild from: name the FILE that holds the posts"
            cluster = deployment.cluster(options.pipeline(), refusal)
            standby = operation.start(store, site, text_settings)
            # Only now: an event that was tokenized for one model alone was on the topic before the start.
            source = TopicSource(events := History(cluster, site), site)
        source.note_rejects_in(store, site)
        with source:
            for _ in operation.learn_history(store, standby, events):
                source.show_progress()
            source.finish()
        runtime.wait_until_handled()  # until then the standby may be ahead
        click.echo(f"The standby model has {describe_model(store, standby)}.")
        if posts := operation.differences(store, site):
            click.echo(f"It differs from the serving model in {len(posts):,} posts, such as {min(posts)!r}.")
        else:
            click.echo("It holds the same posts as the serving model. Next: `tagstream rebuild compare` or `switch`.")


@rebuild.command()
@click.argument("file", required=False)
@options.site
@options.setting(
    "--seconds", type=click.IntRange(1, 86400), default=60, show_default=True, help="How long to gather live posts."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@sources.file_options
@options.deployment
def compare(
    file: str | None, site: str, seconds: int, as_json: bool, file_options: FileOptions, deployment: Deployment
) -> None:
    """Test both models on tagged posts that neither has learned: those of FILE, or else the next ones on Kafka."""
    from tagstream_services.operations.rebuild import Comparison

    store = click.get_current_context().with_resource(closing(deployment.open_store(create=False)))
    comparison = Comparison(store, site)
    source: EventSource
    if file is not None:
        source = FileSource(file, site, file_options, keep_order=True)
    else:
        from tagstream_services.runtime.kafka.history import History

        refusal = "name a FILE of tagged posts that the site has not learned"
        past = History(deployment.cluster(options.pipeline(), refusal), site)
        notify(f"Gathering live posts for {seconds} s.")
        time.sleep(seconds)
        source = TopicSource(past.since_then(), site)
    source.note_rejects_in(store, site)
    with source:
        comparison.add(source)
        source.finish()
    figures = comparison.figures()
    if not figures["tested"]:
        raise InvalidInput(
            f"there was no new tagged post to compare on ({figures['already_learned']:,} are learned already)"
        )
    if as_json:
        click.echo(orjson.dumps(figures))
        return
    click.echo(f"On {figures['tested']:,} posts that neither model had learned:")
    for role in ("serving", "standby"):
        side = figures[role]
        click.echo(f"  {role}  precision at 1 {side['precision_at_1']:.3f}, recall at 5 {side['recall_at_5']:.3f}")


@rebuild.command()
@click.option("--force", is_flag=True, help="Even if the two models do not hold the same posts.")
@options.site_and_store()
def switch(site: str, force: bool, store: Store) -> None:
    """Let the standby model serve. Both go on learning, and the same command switches back."""
    from tagstream_services.operations import rebuild as operation
    from tagstream_services.operations.status import describe_model

    operation.switch(store, site, force=force)
    click.echo(f"Site {site} is now served by the model with {describe_model(store, serving_model(store, site))}.")


@rebuild.command()
@options.site
@options.deployment
def drop(site: str, deployment: Deployment) -> None:
    """Erase the model that does not serve."""
    from tagstream_services.operations.rebuild import drop_standby

    with deployment.open(options.pipeline(), create=False) as runtime:
        check_exists(runtime.store, site)
        dropped = drop_standby(runtime, site)
    click.echo(f"The standby model of site {site} is erased." if dropped else f"Site {site} has no standby model.")
