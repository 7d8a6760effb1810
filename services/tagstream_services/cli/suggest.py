"""`tagstream suggest`: suggestions for one text, or for each post of a file."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import click
import orjson

from tagstream.errors import InvalidInput
from tagstream.events import check_suggest_options, content_from_json
from tagstream.messages_pb2 import Event
from tagstream.readers import PostFile, ReadOptions
from tagstream.suggestions import EXPLANATIONS, Suggestions
from tagstream_services.cli import options
from tagstream_services.cli.options import printable
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.models import check_exists

_AT_ONCE = 1024


@click.command()
@click.argument("text", required=False)
@click.option("--body", metavar="TEXT", help="The post's body: plain text, Markdown or HTML. TEXT is then optional.")
@click.option("--category", metavar="NAME", help="Where it is posted. With --input, for the posts that have none.")
@click.option(
    "--input", "file", metavar="FILE", help="Write a JSON line for each post of this file; - is standard input."
)
@options.setting("--limit", type=int, default=5, show_default=True, help="The most suggestions for a post.")
@click.option("--tag", "tags", multiple=True, help="A tag that is already chosen. May be repeated.")
@click.option("--explain", is_flag=True, help="In JSON too, name the words that led to each suggestion.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON for TEXT.")
@options.site
@options.reading
@options.read_only_deployment
def suggest(
    text: str | None,
    body: str | None,
    category: str | None,
    file: str | None,
    limit: int,
    tags: tuple[str, ...],
    explain: bool,
    as_json: bool,
    site: str,
    reading: ReadOptions,
    deployment: Deployment,
) -> None:
    """Suggest tags for the title TEXT, or for the posts of a file. Learns nothing, and ignores a file's tags."""
    if (text is None and body is None) == (file is None):
        raise click.UsageError("give either TEXT or --input FILE. --body goes with TEXT, or takes its place")

    text, body, category = content_from_json({"text": text or "", "body": body, "category": category})
    check_suggest_options(list(tags), limit, explain)
    with deployment.open(options.pipeline(), create=False) as runtime:
        check_exists(runtime.store, site)
        runtime.suggester.refresh(site)
        suggest_for = partial(runtime.suggester.suggest, site, limit=limit)
        if file is not None:
            with PostFile(file, site, reading, learning=False) as rows:
                _write_lines(
                    rows,
                    lambda posts: suggest_for(
                        [post.text for post in posts],
                        [tags] * len(posts),
                        bodies=[post.body for post in posts],
                        categories=[post.category or category for post in posts],
                        rejected=[post.rejected_tags.names for post in posts],
                        explain=explain,
                    ),
                )
            if skipped := rows.summary.skipped_rows():
                click.echo(skipped, err=True)
        else:
            [found] = suggest_for([text], [tags], bodies=[body], categories=[category], explain=explain or not as_json)
            click.echo(orjson.dumps(found.to_json()) if as_json else "\n".join(_table(found)))


def _write_lines(rows: PostFile, suggest_for: Callable[[list[Event]], list[Suggestions]]) -> None:
    """A bad row gets a line too, so that the lines stay in step with the rows."""
    remaining, bad_rows, out = iter(rows), 0, click.get_binary_stream("stdout")
    while batch := list(islice(remaining, _AT_ONCE)):
        offered = iter(suggest_for([row for row in batch if isinstance(row, Event)]))
        for row in batch:
            if isinstance(row, Event):
                line = {"id": row.id} | next(offered).to_json()
            else:
                line = {"id": None, "suggestions": [], "error": f"{rows.place(row)}: {row.reason}"}
                bad_rows += 1
            out.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        out.flush()
    if bad_rows:
        raise InvalidInput(f"{bad_rows:,} of the rows could not be read: their lines say why, under 'error'")


def _table(suggestions: Suggestions) -> Iterator[str]:
    if not suggestions:
        yield f"No suggestions: {EXPLANATIONS.get(suggestions.abstention, 'every candidate is chosen or blocked')}."
    width = max(map(len, suggestions.tags), default=0)
    for tag, confidence, selected, reasons in suggestions:
        because = f"because of {', '.join(reasons)}" if reasons else ""
        yield printable(f"{'*' if selected else ' '} {tag:{width}}  {confidence:4.0%}  {because}").rstrip()
