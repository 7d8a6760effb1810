"""`tagstream replay`: score and then learn each post of a file, or of Kafka's past."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from tagstream.errors import InvalidInput, InvalidSetting
from tagstream.evaluation.full_scorecard import FullScorecard
from tagstream.evaluation.scorecard import Scorecard
from tagstream.evaluation.sentences import counted, untested_events
from tagstream.events import check_site
from tagstream.messages_pb2 import Event, Result, TextSettings
from tagstream_services.cli import options, sources
from tagstream_services.cli.sources import EventSource, FileOptions, FileSource, TopicSource, notify
from tagstream_services.runtime.deployment import Deployment, GroupedDeployment
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.site_groups import GroupsFile
from tagstream_services.runtime.live_changes import LiveChanges
from tagstream_services.sites.aliases import resolve_aliases
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.settings import configure_site

if TYPE_CHECKING:
    from tagstream_services.operations.replay import TimeWindow
    from tagstream_services.runtime.base import Runtime


def _check_speed(_: click.Context, __: click.Parameter, speed: float | None) -> float | None:
    if speed is not None and not 0 < speed < math.inf:
        raise click.BadParameter("it must be a number above 0")
    return speed


@click.command()
@click.argument("file", required=False)
@options.site
@options.text_settings
@options.setting("--since", metavar="TIME", help="Only posts from this date or time on; UTC without a zone.")
@options.setting("--until", metavar="TIME", help="Only posts before this date or time.")
@options.setting(
    "--speed", type=float, callback=_check_speed, help="A multiple of the original pace. [default: as fast as possible]"
)
@click.option("--overwrite", is_flag=True, help="Also replace posts that the site has since edited or deleted live.")
@sources.keep_order
@options.setting("--from-kafka", metavar="HOST:PORT", help="Read Kafka's posts topic in place of a FILE.")
@options.setting("--from-site", help="Whose posts to read there. [default: the same as --site]")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@options.setting("--report", type=Path, metavar="FILE", help="Write the figures as a web page.")
@sources.file_options
@options.deployment
def replay(
    file: str | None,
    site: str,
    text_settings: TextSettings,
    since: str | None,
    until: str | None,
    speed: float | None,
    overwrite: bool,
    keep_order: bool,
    from_kafka: str | None,
    from_site: str | None,
    as_json: bool,
    report: Path | None,
    file_options: FileOptions,
    deployment: Deployment,
) -> None:
    """Stream FILE (- for standard input): each post is scored, then learned. Prints how good the suggestions were.

    If it is interrupted, the same command goes on from there.
    """
    from tagstream_services.operations.replay import TimeWindow

    if report:
        from tagstream.evaluation.report import check_writable, write_report

        check_writable(report, replayed=Path(file or "-"))
    scorecard, started = FullScorecard() if as_json or report else Scorecard(), time.monotonic()
    date_order = file_options.reading.date_order
    first, end = options.parse_time("--since", since, date_order), options.parse_time("--until", until, date_order)
    if first is not None and end is not None and first >= end:
        raise InvalidSetting("--since must be earlier than --until")
    window = TimeWindow(first, end)
    source: EventSource
    if from_kafka and file is None:
        source = _topic_source(from_kafka, from_site or site, site, window, deployment)
    elif file is not None and not (from_kafka or from_site):
        source = FileSource(file, site, file_options, keep_order=keep_order or bool(speed))
    else:
        raise click.UsageError("give either FILE, or --from-kafka HOST:PORT with any --from-site")
    with source, deployment.open(options.pipeline()) as runtime:
        configure_site(runtime.store, site, text_settings)
        source.note_rejects_in(runtime.store, site)
        live = LiveChanges(runtime.store, site, overwrite=overwrite)
        resumed_after = _stream(source, window, speed, runtime, site, scorecard, live)
        size = runtime.store.size(serving_model(runtime.store, site))

    figures = scorecard.figures() | {
        "rejected": source.rejected.count if source.rejected else 0,
        "skipped": source.skipped,
        "passed_over": len(live.passed_over),
        "resumed_after": resumed_after,
        "shuffled": source.is_shuffled,
        "posts": size.posts,
        "tags": size.tags,
    }
    if report:
        click.echo(write_report(report, figures, site, source.name), err=True)
    click.echo(orjson.dumps(figures) if as_json else _summary(figures, site, time.monotonic() - started))


def _topic_source(servers: str, from_site: str, site: str, window: "TimeWindow", deployment: Deployment) -> TopicSource:
    """The other Kafka flags, such as those for signing in, hold for these brokers too."""
    from tagstream_services.runtime.kafka.cluster import Cluster
    from tagstream_services.runtime.kafka.replay import HistoryToReplay

    given = click.get_current_context().params
    settings = KafkaSettings(servers, **{field.name: given[field.name] for field in fields(KafkaSettings)[1:]})
    cluster = Cluster(settings, options.pipeline())
    if deployment.runs_on(cluster):
        if from_site == site:
            raise InvalidSetting(
                f"this would send site {site} its own past as news, and undo later edits:"
                " name another --site or a --state, or use `tagstream rebuild start`"
            )
        cluster = deployment.for_site(check_site(from_site)).cluster(cluster.pipeline)
    elif given["groups_file"] and "topic_prefix" not in options.typed_options():
        groups = GroupedDeployment(GroupsFile(given["groups_file"]), settings)
        cluster = groups.for_site(check_site(from_site)).cluster(cluster.pipeline)
    return TopicSource(HistoryToReplay(cluster, check_site(from_site), window.since, window.until), site)


def _stream(
    source: EventSource,
    window: "TimeWindow",
    speed: float | None,
    runtime: "Runtime",
    site: str,
    scorecard: Scorecard,
    live: LiveChanges,
) -> int:
    """Returns how many events an earlier run had done."""
    from tagstream_services.operations.replay import Checkpoint, paced, replay_stream

    conditions = source.conditions, window.since, window.until, *["overwrite"] * live.overwrite
    checkpoint = Checkpoint(runtime.store, site, source.identity, conditions)
    if earlier := checkpoint.done:
        notify(f"Resuming after {earlier:,} events, where the last run stopped. The figures cover only the rest.")
    elif checkpoint.outdated:
        notify("The last run did not finish, but the file, options or model have changed since: starting from the top.")

    def on_results(results: Sequence[Result]) -> None:
        scorecard.add(resolve_aliases(runtime.store, site, results))
        checkpoint.advance(len(results))
        source.show_progress()

    events = islice(window.select(source), earlier, None)
    try:
        with checkpoint:
            if speed or source.identity is None:
                timed = paced(_warning_of_no_date(events, source.name), speed) if speed else events
                replay_stream(runtime, site, timed, on_results, live)
            else:
                for results in runtime.replay(site, events, live=live):
                    on_results(results)
            source.finish()
    except KeyboardInterrupt:
        notify(f"Stopped after {checkpoint.done:,} events." + " The same command resumes there." * checkpoint.resumable)
        raise SystemExit(130) from None
    finally:
        if posts := live.passed_over:
            notify(
                f"Passed over the rows of {len(posts):,} posts that were changed live, such as {min(posts)!r}."
                " --overwrite applies them all the same, and brings back erased posts."
            )
    if window.undated and not (window.outside or window.inside):
        raise InvalidInput(f"--since and --until need dates, and {source.name} has none: name its --date-column")
    if window.outside or window.undated:
        notify(f"Left out {window.outside:,} events at other times and {window.undated:,} without a date.")
    return earlier


def _warning_of_no_date(events: Iterable[Event], source: str) -> Iterator[Event]:
    """At the first such post and not at the end, which a pipe may never reach."""
    from tagstream_services.operations.replay import time_of

    warned = False
    for event in events:
        if not (warned or time_of(event) or event.deleted):
            warned = True
            notify(
                f"Warning: --speed needs dates, and post {event.id!r} of {source} has none. Such posts do not wait:"
                " name the --date-column."
            )
        yield event


def _summary(figures: dict[str, Any], site: str, seconds: float) -> str:
    summary = (
        f"Replayed {counted(figures['events'], 'event')} in {seconds:.1f} s. Site {site} now has"
        f" {counted(figures['posts'], 'post')} and {counted(figures['tags'], 'tag')}.{accuracy_summary(figures)}"
    )
    return f"{summary}\nNot tested: {untested}." if (untested := untested_events(figures)) else summary


def accuracy_summary(figures: dict[str, Any]) -> str:
    """The lines that follow the first, each after a line break."""
    summary, latest = "", figures["latest"]
    if figures["tested"]:
        summary += f"\nOn {counted(figures['tested'], 'post')} scored before they were learned: {_accuracy(figures)}."
    if latest["tested"] < figures["tested"]:
        summary += f"\nOn the latest {latest['tested']:,} of them: {_accuracy(latest)}."
    if figures["rejected"]:
        summary += f"\nBad rows: {figures['rejected']:,}."
    return summary


def _accuracy(figures: dict[str, Any]) -> str:
    return f"precision at 1 {figures['precision_at_1']:.3f}, recall at 5 {figures['recall_at_5']:.3f}"
