"""`tagstream connect`: import a forum or an issue tracker, follow it, and write tags back."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
import orjson
from tqdm import tqdm

from tagstream.messages_pb2 import TextSettings
from tagstream_services.cli import options, platforms
from tagstream_services.cli.platforms import Percentage
from tagstream_services.cli.replay import accuracy_summary
from tagstream_services.cli.sources import notify
from tagstream_services.connectors.platforms import ADAPTERS
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.connection import Connection, set_connection, site_connection, webhook_url
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.policy import site_policy
from tagstream_services.sites.settings import configure_site

if TYPE_CHECKING:
    from tagstream_services.connectors.history import OnProgress
    from tagstream_services.connectors.platforms.base import Platform
    from tagstream_services.connectors.sync import Synchronizer

_SLOWER_WITHOUT_TOKEN = 5  # platforms allow far fewer requests then
_PROGRESS_SECONDS = 10
_MODES = {"watch": "nothing is written", "comment": "new posts get a comment", "apply": "new posts get tags"}


@click.command()
@click.argument("platform_name", metavar="PLATFORM", type=click.Choice(list(ADAPTERS)))
@click.argument("url")
@click.option("--once", is_flag=True, help="Catch up and exit, in place of following.")
@options.setting(
    "--write",
    type=click.Choice(["watch", "comment", "apply"]),
    default="watch",
    show_default=True,
    help="What a new post gets: nothing, a comment with suggestions, or tags.",
)
@options.setting(
    "--precision",
    type=Percentage(),
    default="90%",
    show_default=True,
    help="The share of applied tags that must be right, as measured on the site's latest posts.",
)
@options.setting("--also-tagged", is_flag=True, help="Also write to new posts that come with tags.")
@options.setting(
    "--back-fill", is_flag=True, help="Add and remove the tags that a curator accepts. --write apply implies it."
)
@options.setting("--pull-requests", is_flag=True, help="Read pull requests as well as issues.")
@options.setting("--private", is_flag=True, help="Read a forum's restricted categories, unlisted topics and messages.")
@options.setting("--user", help="The account that a Discourse key acts as. [default: system]")
@platforms.token
@options.setting(
    "--poll",
    type=click.FloatRange(0.1, 86_400),
    metavar="SECONDS",
    help="How often to ask what has changed. [default: 2 for Gitea, else 30; five times that without a token]",
)
@options.setting("--gateway-url", metavar="URL", help="Add a webhook that calls the gateway at this public address.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@options.setting("--report", type=Path, metavar="FILE", help="Write the figures as a web page.")
@options.site
@options.text_settings
@options.deployment
def connect(
    platform_name: str,
    url: str,
    once: bool,
    write: Literal["watch", "comment", "apply"],
    precision: float,
    also_tagged: bool,
    back_fill: bool,
    pull_requests: bool,
    private: bool,
    user: str | None,
    token: str,
    poll: float | None,
    gateway_url: str | None,
    as_json: bool,
    report: Path | None,
    site: str,
    text_settings: TextSettings,
    deployment: Deployment,
) -> None:
    """Import the forum or repository at URL, say how well it would have been tagged, and follow it.

    PLATFORM is discourse, github or gitea. The token is TAGSTREAM_TOKEN. An interrupted import goes on from there.
    """
    from tagstream.evaluation.report import check_writable, write_report
    from tagstream.warm_up import compile_kernels
    from tagstream_services.connectors.follower import Follower
    from tagstream_services.connectors.sync import Synchronizer
    from tagstream_services.connectors.writer import WriteSettings

    if report:
        check_writable(report)
    back_fill |= write == "apply"
    if not token and (write != "watch" or back_fill or gateway_url):
        raise click.UsageError("writing needs a token: set TAGSTREAM_TOKEN, or give --token-file")
    webhook = gateway_url and webhook_url(gateway_url, site)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    wanted = Connection(platform_name, url.strip().rstrip("/"), "", user, pull_requests, private)
    platform, wanted = platforms.open_platform(wanted, token)
    with closing(platform.client), deployment.open(options.pipeline()) as runtime:
        store = runtime.store
        if not site_connection(store, site) and (posts := store.size(serving_model(store, site)).posts):
            notify(f"Site {site} has {posts:,} posts already. Those with the ids of the platform's are replaced.")
        configure_site(store, site, text_settings)
        connection = set_connection(store, site, wanted)
        if webhook:
            _add_webhook(platform, webhook, connection.webhook_secret)
        sync = Synchronizer(runtime, site, platform, WriteSettings(write, precision, also_tagged))
        poll = poll or platform.poll_seconds * (1 if token else _SLOWER_WITHOUT_TOKEN)
        follower, resumed_after = Follower(sync, poll, back_fill=back_fill), sync.records.progress().done
        if resumed_after:
            notify(f"Resuming after {resumed_after:,} posts, where the last run stopped.")
        try:
            with _progress("Importing", resumed_after) as show:
                follower.start(show)
            if once:
                with _progress("Checking") as show:
                    follower.catch_up(show)
        except KeyboardInterrupt:
            notify("Stopped. The same command goes on from there.")
            raise SystemExit(130) from None
        figures = _figures(sync, precision) | {"resumed_after": resumed_after}
        if report:
            notify(write_report(report, figures, site, connection.url))
        click.echo(orjson.dumps(figures) if as_json else _summary(figures, site, connection.url))
        if not once:
            compile_kernels()  # so that the first new post does not wait for these two
            runtime.suggester.refresh(site)
            also = ", except what a curator applies" if back_fill and write == "watch" else ""
            notify(f"Following {connection.url}: {_MODES[write]}{also}. Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
                follower.follow(threading.Event())


@contextmanager
def _progress(step: str, start: int = 0) -> Iterator["OnProgress"]:
    """A bar or, where standard error is no terminal, a line now and then."""
    print_at = 0.0

    def show(done: int, total: int | None) -> None:
        nonlocal print_at
        if not bar.disable:
            bar.total = total and max(total, done)
            bar.update(done - bar.n)
        elif done and time.monotonic() >= print_at:
            print_at = time.monotonic() + _PROGRESS_SECONDS
            notify(f"{step}: {done:,}{f' of {total:,}' if total else ''} posts")

    with tqdm(desc=step, unit=" posts", initial=start, leave=False, disable=None) as bar:
        yield show


def _add_webhook(platform: "Platform", url: str, secret: str) -> None:
    from tagstream_services.connectors.platforms.client import PlatformRefused

    try:
        platform.set_webhook(url, secret)
    except PlatformRefused as error:
        notify(f"Warning: no webhook was added: {error}. `tagstream connector webhook` says how to add it by hand.")
    else:
        notify(f"The platform sends its webhooks to {url}.")


def _figures(sync: "Synchronizer", precision: float) -> dict[str, Any]:
    from tagstream_services.connectors.history import history_figures

    threshold = sync.monitor.threshold(precision, site_policy(sync.runtime.store, sync.site))
    return history_figures(sync) | {"apply": {"wanted_precision": precision} | threshold._asdict()}


def _summary(figures: dict[str, Any], site: str, url: str) -> str:
    apply = figures["apply"]
    wanted, tests = f"{100 * apply['wanted_precision']:g}%", f"the latest {apply['posts']:,} tagged posts"
    if apply["confidence"] is None or apply["precision"] is None:
        advice = f"No confidence reaches {wanted} precision on {tests}, so --write apply adds no tags yet."
    else:
        advice = (
            f"For {wanted} precision, --write apply adds tags from a confidence of {apply['confidence']:.0%}."
            f" Of {tests} it would have tagged {apply['coverage']:.0%}, "
            f"with {apply['precision']:.0%} of its tags right."
        )
    return (
        f"{url} has {figures['events']:,} posts. Site {site} has learned {figures['posts']:,} posts"
        f" and {figures['tags']:,} tags.{accuracy_summary(figures)}\n{advice}"
    )
