"""`tagstream replay`: score and then learn each post of a file."""

import time
from collections.abc import Iterator
from pathlib import Path

import click
import orjson
from tqdm import tqdm

from tagstream.errors import InvalidInput
from tagstream.evaluation.full_scorecard import FullScorecard
from tagstream.evaluation.scorecard import Scorecard
from tagstream.messages_pb2 import Event, TextSettings
from tagstream.readers import BadRow, PostFile, ReadOptions, Rejects
from tagstream_services import documents
from tagstream_services.cli import options
from tagstream_services.deployment import Deployment

_BAD_ROWS_SHOWN = 10


@click.command()
@click.argument("file")
@options.site
@options.text_settings
@options.setting("--strict", is_flag=True, help="Stop at the first bad row.")
@options.setting("--rejects", type=Path, default="rejects.jsonl", show_default=True, help="Where bad rows are kept.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@options.setting("--report", type=Path, metavar="FILE", help="Write the figures as a web page.")
@options.reading
@options.deployment
def replay(
    file: str,
    site: str,
    text_settings: TextSettings,
    strict: bool,
    rejects: Path,
    as_json: bool,
    report: Path | None,
    reading: ReadOptions,
    deployment: Deployment,
) -> None:
    """Stream FILE (- for standard input): each post is scored, then learned. Prints how good the suggestions were."""
    if report:
        from tagstream.evaluation.report import check_writable, write_report

        check_writable(report, replayed=Path(file))
    scorecard, started = FullScorecard() if as_json or report else Scorecard(), time.monotonic()
    with PostFile(file, site, reading) as posts, Rejects(rejects) as rejected, deployment.open() as runtime:

        def events() -> Iterator[Event]:
            for row in posts:
                if not isinstance(row, BadRow):
                    yield row
                    continue
                if strict:
                    raise InvalidInput(f"line {row.line}: {row.reason}")
                rejected.add(row)
                if rejected.count <= _BAD_ROWS_SHOWN:
                    tqdm.write(f"line {row.line}: {row.reason}", click.get_text_stream("stderr"))

        documents.choose_text_settings(runtime.store, site, text_settings)
        with tqdm(total=posts.size, unit="B", unit_scale=True, leave=False, disable=None) as progress:
            for results in runtime.replay(site, events()):
                scorecard.add(results)
                progress.update(posts.position - progress.n)
        size = runtime.store.size(site)

    figures = scorecard.figures() | {"rejected": rejected.count, "posts": size.posts, "tags": size.tags}
    if report:
        write_report(report, figures, site, "standard input" if file == "-" else click.format_filename(file, True))
        click.echo(f"The report is in {click.format_filename(report)}.", err=True)
    if as_json:
        click.echo(orjson.dumps(figures))
        return
    click.echo(f"Replayed {figures['events']:,} events in {time.monotonic() - started:.1f} s.", nl=False)
    click.echo(f" Site {site} now has {size.posts:,} posts and {size.tags:,} tags.")
    if figures["tested"]:
        click.echo(
            f"On {figures['tested']:,} posts scored before they were learned:"
            f" precision at 1 {figures['precision_at_1']:.3f}, recall at 5 {figures['recall_at_5']:.3f}."
        )
    if rejected.count:
        click.echo(f"{rejected.count:,} bad rows were passed over and are kept in {rejected.path}.")
