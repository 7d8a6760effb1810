"""`tagstream audit` and `tagstream review`: finding doubtful and missing tags, and deciding what becomes of them."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, get_args

import click
import orjson
from tqdm import tqdm

from tagstream.decision.policy import check_tag
from tagstream.errors import InvalidInput, InvalidSetting
from tagstream.events import check_identity
from tagstream.stores.base import Store, attributed_to
from tagstream_services.cli import options
from tagstream_services.cli.options import printable
from tagstream_services.sites.connection import site_connection
from tagstream_services.sites.models import check_exists
from tagstream_services.sites.reviews import UNAPPLIED, TagProblem, Verdict

if TYPE_CHECKING:
    from tagstream_services.operations.audit import Audit
    from tagstream_services.operations.reviews import Row

_WIDEST_COLUMN = 28  # a longer cell moves the rest of its own line only
_json_lines = click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each.")


@click.command()
@_json_lines
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@click.option("--limit", type=click.IntRange(0, 2**31), metavar="N", help="Print only the first N.")
@options.site_and_store(read_only=True)
def audit(as_json: bool, as_csv: bool, limit: int | None, site: str, store: Store) -> None:
    """List the doubtful tags, worst first, and then the missing ones. It changes nothing.

    Each post is judged by a model that lacks it. The confidence is that the tag belongs on the post. Findings that
    were dismissed are left out.
    """
    from tagstream_services.operations.reviews import findings_as_csv, standing_findings

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, but not both")
    found = audit_with_progress(store, site)
    rows = [row for _, row in standing_findings(store, site, found.findings)]
    if as_json:
        for row in rows[:limit]:
            click.echo(orjson.dumps({name: getattr(row, name) for name in ("id", "tag", "problem", "confidence")}))
    elif as_csv:
        click.echo(b"".join(findings_as_csv(islice(rows, limit))), nl=False)
    else:
        _print_table("CONFIDENCE", [(f"{row.confidence:.1%}", row) for row in rows[:limit]])
    counts = Counter(row.problem for row in rows)
    summary = f"{counts['doubtful']:,} doubtful and {counts['missing']:,} missing tags"
    click.echo(f"Audited {found.posts:,} posts: {summary}.", err=True)


def audit_with_progress(store: Store, site: str) -> "Audit":
    """With a bar, if standard error is a terminal."""
    from tagstream_services.operations.audit import audit_site

    def show(done: int, posts: int) -> None:
        bar.total = posts
        bar.update(done - bar.n)

    check_exists(store, site)
    with tqdm(desc="Auditing", unit=" posts", leave=False, disable=None) as bar, attributed_to(site):
        return audit_site(store, site, show)


@click.group()
def review() -> None:
    """Accept or dismiss an audit's findings, and have the accepted changes made."""


def _verdict_command(name: str, verdict: Verdict | None, purpose: str) -> None:
    @review.command(name, help=purpose)
    @click.argument("post")
    @click.argument("tag")
    @click.argument("problem", metavar="PROBLEM", type=click.Choice(get_args(TagProblem)))
    @options.site_and_store()
    def command(post: str, tag: str, problem: TagProblem, site: str, store: Store) -> None:
        from tagstream_services.operations.reviews import set_verdict

        check_exists(store, site)
        check_identity(site, post)
        if post.encode(errors="replace").decode() != post:
            raise InvalidInput("the post's id is not valid Unicode: was it typed in another encoding?")
        set_verdict(store, site, post, check_tag(tag), problem, verdict)
        click.echo(f"The {problem} tag {tag!r} of post {post!r} is {verdict or 'without a verdict'}.", err=True)


_verdict_command("accept", "accepted", "Agree that TAG is doubtful or missing on POST. PROBLEM says which.")
_verdict_command("dismiss", "dismissed", "Leave this finding out of every later audit.")
_verdict_command("undo", None, "Take a verdict back, unless the connector has made its change.")


@review.command("list")
@_json_lines
@options.site_and_store(read_only=True)
def list_reviews(as_json: bool, site: str, store: Store) -> None:
    """Show each verdict, and how far the connector has come with it."""
    from tagstream_services.operations.reviews import reviewed_findings

    check_exists(store, site)
    rows = list(reviewed_findings(store, site))
    if as_json:
        for row in rows:
            click.echo(orjson.dumps(row))
    elif rows:
        _print_table("STATE", [(str(row.state), row) for row in rows])
    else:
        click.echo(f"Site {site} has no verdicts.", err=True)


@review.command()
@options.site_and_store()
def apply(site: str, store: Store) -> None:
    """Hand the accepted changes to the connector.

    `tagstream connect --back-fill` makes them. Those that have failed are tried again.
    """
    from tagstream_services.connectors.backfill import back_fill_obstacle, request_back_fill

    check_exists(store, site)
    if site_connection(store, site) is None:
        raise InvalidSetting(str(back_fill_obstacle(store, site)))
    queued = request_back_fill(store, site)
    click.echo(f"Changes that wait for the connector: {queued:,}. `tagstream review list` follows them.", err=True)
    if queued and (obstacle := back_fill_obstacle(store, site)):
        click.echo(printable(f"Warning: {obstacle}."), err=True)


@review.command()
@options.site_and_store(read_only=True)
def save(site: str, store: Store) -> None:
    """Print the accepted changes that have not been made, as CSV."""
    from tagstream_services.operations.reviews import changes_as_csv, reviewed_findings, rows_in

    check_exists(store, site)
    click.echo(b"".join(changes_as_csv(rows_in(UNAPPLIED, reviewed_findings(store, site)))), nl=False)


def _print_table(heading: str, rows: Sequence[tuple[str, "Row"]]) -> None:
    """Each row comes with its cell under `heading`. The first three columns are the arguments of `review accept`."""
    lines = [
        [printable(cell) for cell in (row.id, row.tag, row.problem, given, row.text, row.url, row.error)]
        for given, row in rows
    ]
    if lines:
        lines.insert(0, ["POST", "TAG", "PROBLEM", heading, "TITLE AND LINK"])
        widths = [min(max(len(line[column]) for line in lines), _WIDEST_COLUMN) for column in range(4)]
        for line in lines:
            click.echo("  ".join([*map(str.ljust, line, widths), *filter(None, line[4:])]).rstrip())
