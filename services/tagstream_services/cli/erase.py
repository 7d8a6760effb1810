"""`tagstream erase`: remove a post, an author's posts or a whole site from all that Tagstream keeps."""

import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click
import orjson

from tagstream.erasure import Selection
from tagstream.errors import InvalidInput
from tagstream_services.cli import options
from tagstream_services.cli.options import printable
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.models import check_exists

if TYPE_CHECKING:
    from tagstream_services.operations.erasure import Erasure

_POSTS_SHOWN, _TITLE_LENGTH = 10, 80


@click.command()
@click.option("--post", metavar="ID", multiple=True, help="Erase this post.")
@click.option("--author", metavar="NAME", multiple=True, help="Erase every post that has exactly this author.")
@click.option("--all", "everything", is_flag=True, help="Erase the site's posts and tag rules. Its keys stay.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option(
    "--rejects",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A rejects file that was moved, or is from release 0.1.0. The others are found. Repeatable.",
)
@options.as_json
@options.site
@options.deployment
def erase(
    post: tuple[str, ...],
    author: tuple[str, ...],
    everything: bool,
    yes: bool,
    rejects: tuple[Path, ...],
    as_json: bool,
    site: str,
    deployment: Deployment,
) -> None:
    """Erase posts for good, from the model, the store's files, results, the outbox and rejects files.

    It works with or without a running server, and says where copies are left that it cannot reach.
    """
    from tagstream_services.operations.erasure import Erasure

    if len(post) + len(author) + everything != 1:  # counted, as click would keep only the last of a repeated flag
        raise click.UsageError("give exactly one of --post ID, --author NAME and --all")
    request = {"post": next(iter(post), None), "author": next(iter(author), None), "all": everything}
    selection = Selection.from_json(request, site)
    with deployment.open(options.pipeline(), create=False) as runtime:
        erasure = Erasure(runtime, selection)
        if not erasure.posts:
            check_exists(runtime.store, site)
        if not yes:
            _confirm(erasure, selection)
            erasure = Erasure(runtime, selection)  # more posts may have come while the question waited
        erased = erasure.run(rejects)
    click.echo(orjson.dumps(erased.to_json()) if as_json else _summary(erased.posts, selection))
    for sentence in erased.remaining:
        click.echo(printable(sentence), err=True)


def _confirm(erasure: "Erasure", selection: Selection) -> None:
    rules = ", with its tag rules, declared tags and figures" * selection.is_whole_site
    lines = [f"This would erase {_counted(len(erasure.posts))} of site {selection.site}{rules}."]
    lines += [f"  {post.id}  {post.text[:_TITLE_LENGTH]}" for post in islice(erasure.posts.values(), _POSTS_SHOWN)]
    if (more := len(erasure.posts) - _POSTS_SHOWN) > 0:
        lines.append(f"  and {more:,} more")
    click.echo("\n".join(map(printable, lines)), err=True)
    if not (sys.stdin and sys.stdin.isatty()):
        raise InvalidInput("nothing was erased: there is no terminal to ask at, so pass --yes")
    click.confirm("It cannot be undone. Erase?", abort=True, err=True)


def _summary(posts: int, selection: Selection) -> str:
    summary = f"Erased {_counted(posts)} of site {selection.site}."
    if not posts and selection.author:
        return f"{summary} None has the author {selection.author!r}, spelled exactly so."
    if not posts and selection.post:
        return f"{summary} It has no post {selection.post!r}, and replays will now pass over that id."
    return summary


def _counted(posts: int) -> str:
    return f"{posts:,} post" + "s" * (posts != 1)
