"""`tagstream posts`: looking up stored posts."""

import click
import orjson

from tagstream.errors import InvalidInput
from tagstream.events import check_identity, content_from_json
from tagstream.stores.base import Store
from tagstream_services.cli import options
from tagstream_services.cli.options import printable
from tagstream_services.sites.models import check_exists


@click.group()
def posts() -> None:
    """Look up stored posts, by id or by likeness to a text."""


@posts.command()
@click.argument("post_id", metavar="ID")
@options.as_json
@options.site_and_store(read_only=True)
def show(post_id: str, as_json: bool, site: str, store: Store) -> None:
    """Show the post's title, link, author, category and tags."""
    from tagstream_services.operations.stored_posts import stored_post

    check_identity(site, post_id)
    check_exists(store, site)
    if (post := stored_post(store, site, post_id)) is None:
        raise InvalidInput(f"site {site} does not have the post {post_id!r}")
    if as_json:
        click.echo(orjson.dumps(post))
        return
    for field, value in post.items():
        if value:
            click.echo(printable(f"{field:14} {', '.join(value) if isinstance(value, list) else value}"))


@posts.command()
@click.argument("text")
@click.option("--body", metavar="TEXT", help="The post's body: plain text, Markdown or HTML.")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="The most posts.")
@options.as_json
@options.site_and_store(read_only=True)
def similar(text: str, body: str | None, limit: int, as_json: bool, site: str, store: Store) -> None:
    """List the posts that are most like the title TEXT, with their ids and links."""
    from tagstream_services.operations.stored_posts import similar_posts

    text, body, _ = content_from_json({"text": text, "body": body})
    check_exists(store, site)
    found = similar_posts(store, site, text, body, limit)
    if as_json:
        click.echo(orjson.dumps({"posts": found}))
        return
    width = max((len(post["id"]) for post in found), default=0)
    for post in found:
        click.echo(printable(f"{post['score']:4.0%}  {post['id']:{width}}  {post['text']}  {post['url']}").rstrip())
    if not found:
        click.echo("No post shares a word with this text.", err=True)
