"""`tagstream replay`: score and then learn each post of a file, or of Kafka's past."""

import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from tagstream.errors import InvalidInput
from tagstream.evaluation.full_scorecard import FullScorecard
from tagstream.evaluation.scorecard import Scorecard
from tagstream.messages_pb2 import Result, TextSettings
from tagstream.readers import ReadOptions
from tagstream_services import documents
from tagstream_services.cli import options, replay_options, sources
from tagstream_services.cli.sources import FileSource, Source, say
from tagstream_services.control.bookmark import Bookmark
from tagstream_services.control.timing import Window, paced
from tagstream_services.deployment import Deployment
from tagstream_services.models import serving

if TYPE_CHECKING:
    from tagstream_services.runtime import Runtime


@click.command()
@click.argument("file", required=False)
@options.site
@options.text_settings
@replay_options.since
@replay_options.until
@replay_options.speed
@replay_options.from_kafka
@replay_options.from_site
@sources.strict
@sources.rejects
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@options.setting("--report", type=Path, metavar="FILE", help="Write the figures as a web page.")
@options.reading
@options.deployment
def replay(
    file: str | None,
    site: str,
    text_settings: TextSettings,
    since: str | None,
    until: str | None,
    speed: float | None,
    from_kafka: str | None,
    from_site: str | None,
    strict: bool,
    rejects: Path,
    as_json: bool,
    report: Path | None,
    reading: ReadOptions,
    deployment: Deployment,
) -> None:
    """Stream FILE (- for standard input): each post is scored, then learned. Prints how good the suggestions were.

    If it is interrupted, the same command goes on from there.
    """
    if report:
        from tagstream.evaluation.report import check_writable, write_report

        check_writable(report, replayed=Path(file or "-"))
    scorecard, started = FullScorecard() if as_json or report else Scorecard(), time.monotonic()
    window = replay_options.window(since, until, reading.date_order)
    source: Source
    if from_kafka and file is None:
        source = replay_options.topic_source(from_kafka, from_site or site, site, window, deployment)
    elif file is not None and not (from_kafka or from_site):
        source = FileSource(file, site, reading, rejects, strict)
    else:
        raise click.UsageError("give either FILE, or --from-kafka HOST:PORT with any --from-site")
    with source, deployment.open() as runtime:
        documents.choose_text_settings(runtime.store, site, text_settings)
        resumed_after = _stream(source, window, speed, runtime, site, scorecard)
        size = runtime.store.size(serving(runtime.store, site))

    figures = scorecard.figures() | {
        "rejected": source.rejected.count if source.rejected else 0,
        "resumed_after": resumed_after,
        "posts": size.posts,
        "tags": size.tags,
    }
    if report:
        write_report(report, figures, site, source.name)
        click.echo(f"The report is in {click.format_filename(report)}.", err=True)
    click.echo(orjson.dumps(figures) if as_json else _summary(figures, site, time.monotonic() - started))


def _stream(
    source: Source, window: Window, speed: float | None, runtime: "Runtime", site: str, scorecard: Scorecard
) -> int:
    """Returns how many events an earlier run had done."""
    from tagstream_services.control.trickle import replay_as_they_come

    bookmark = Bookmark(runtime.store, site, source.identity, (source.conditions, window.since, window.until))
    if earlier := bookmark.done:
        say(f"Resuming after {earlier:,} events, where the last run stopped. The figures cover only the rest.")
    elif bookmark.outdated:
        say("The last run did not finish, but the file, options or model have changed since: starting from the top.")

    def take(results: list[Result]) -> None:
        scorecard.add(results)
        bookmark.advance(len(results))
        source.show_progress()

    events = islice(window.select(source), earlier, None)
    try:
        with bookmark:
            if speed or source.identity is None:
                replay_as_they_come(runtime, site, paced(events, speed) if speed else events, take)
            else:
                for results in runtime.replay(site, events):
                    take(results)
            source.finish()
    except KeyboardInterrupt:
        say(f"Stopped after {bookmark.done:,} events." + " The same command resumes there." * bookmark.resumable)
        raise SystemExit(130) from None
    if window.undated and not (window.outside or window.inside):
        raise InvalidInput(f"--since and --until need dates, and {source.name} has none: name its --date-column")
    if window.outside or window.undated:
        say(f"Left out {window.outside:,} events at other times and {window.undated:,} without a date.")
    return earlier


def _summary(figures: dict[str, Any], site: str, seconds: float) -> str:
    summary = (
        f"Replayed {figures['events']:,} events in {seconds:.1f} s."
        f" Site {site} now has {figures['posts']:,} posts and {figures['tags']:,} tags."
    )
    if figures["tested"]:
        summary += (
            f"\nOn {figures['tested']:,} posts scored before they were learned:"
            f" precision at 1 {figures['precision_at_1']:.3f}, recall at 5 {figures['recall_at_5']:.3f}."
        )
    if figures["rejected"]:
        summary += f"\nBad rows: {figures['rejected']:,}."
    return summary
