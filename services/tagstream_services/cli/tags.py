"""`tagstream tags`: a site's vocabulary and its tag rules."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import click
import orjson

from tagstream.decision.policy import Policy, check_tag
from tagstream.events import MAX_TAG_LENGTH
from tagstream.stores.base import Store
from tagstream.tag_fields import MAX_TAGS
from tagstream_services.cli import options
from tagstream_services.cli.audit import audit_with_progress
from tagstream_services.cli.options import printable
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.models import check_exists, serving_model
from tagstream_services.sites.policy import change_policy, site_policy, unknown_tags


@click.group()
def tags() -> None:
    """Find, declare, merge and block tags, and set their rules. Each change acts at once, and can be undone."""


@tags.command("list")
@click.argument("query", default="")
@click.option("--limit", type=click.IntRange(1), help="The most tags. [default: all]")
@options.as_json
@options.site
@options.read_only_deployment
def list_tags(query: str, limit: int | None, as_json: bool, site: str, deployment: Deployment) -> None:
    """List the tags with their counts, or those that QUERY finds by prefix, word, alias or near miss."""
    if len(query) > MAX_TAG_LENGTH:
        raise click.BadParameter(f"a tag has at most {MAX_TAG_LENGTH} characters", param_hint="QUERY")
    with deployment.open(options.pipeline(), create=False) as runtime:
        check_exists(runtime.store, site)
        runtime.suggester.refresh(site)
        with runtime.suggester.replica(site).tag_index() as index:
            found = index.find(query, limit)
    if as_json:
        click.echo(orjson.dumps({"tags": [tag.to_json() for tag in found]}))
        return
    for tag in found:
        notes = [tag.alias and f"(from {tag.alias})", tag.description]
        click.echo(printable("  ".join(filter(None, [f"{tag.posts:>9,}", tag.tag, *notes]))))
    if not found:
        click.echo("No tag was found.", err=True)


@tags.command()
@click.argument("tag")
@click.option("--description", default="", help="What posts with the tag are about, in the words that they use.")
@options.site_and_store(create=True)
def add(tag: str, description: str, site: str, store: Store) -> None:
    """Declare TAG, so that it is suggested before any post has it."""
    _report(change_policy(store, site, lambda policy: policy.declare(tag, description)), f"{tag!r} is declared")


@tags.command()
@click.argument("tag")
@options.site_and_store()
def remove(tag: str, site: str, store: Store) -> None:
    """Undo `add`. If posts have TAG it is still suggested: `block` stops that."""
    _change(store, site, lambda policy: policy.undeclare(tag), f"{tag!r} is not declared")


@tags.command()
@click.argument("tag")
@options.site_and_store()
def block(tag: str, site: str, store: Store) -> None:
    """Never suggest TAG."""
    _change(store, site, lambda policy: policy.block(tag), f"{tag!r} is blocked")


@tags.command()
@click.argument("tag")
@options.site_and_store()
def unblock(tag: str, site: str, store: Store) -> None:
    """Suggest TAG again."""
    _change(store, site, lambda policy: policy.unblock(tag), f"{tag!r} is not blocked")


@tags.command()
@click.argument("tag")
@click.argument("target")
@options.site_and_store()
def alias(tag: str, target: str, site: str, store: Store) -> None:
    """Rename TAG to TARGET, or merge it into TARGET. The posts of both count for TARGET."""
    _warn_of_unknown(store, site, [tag])
    _change(store, site, lambda policy: policy.alias(tag, target), f"{tag!r} is an alias of {target!r}")


@tags.command()
@click.argument("tag")
@options.site_and_store()
def unalias(tag: str, site: str, store: Store) -> None:
    """Undo the rename or merge of TAG."""
    _change(store, site, lambda policy: policy.unalias(tag), f"{tag!r} is not an alias")


@tags.command()
@options.as_json
@options.site_and_store(read_only=True)
def proposals(as_json: bool, site: str, store: Store) -> None:
    """Propose merges: spellings, plurals, and tags that the model cannot tell apart. It takes as long as an audit."""
    found = audit_with_progress(store, site).proposals
    if as_json:
        click.echo(orjson.dumps({"proposals": [proposal._asdict() for proposal in found]}))
        return
    for one in found:
        click.echo(printable(f"{one.reason:9}  {one.tag} ({one.posts:,}) -> {one.target} ({one.target_posts:,})"))
    click.echo("Merge with `tagstream tags alias TAG TARGET`." if found else "No merge is proposed.", err=True)


@tags.command()
@click.argument("name")
@click.argument("members", metavar="TAG...", nargs=-1, required=True)
@click.option("--at-most", type=click.IntRange(1, MAX_TAGS), help="How many of them a post may have. [default: 1]")
@click.option("--exactly", type=click.IntRange(1, MAX_TAGS), help="How many of them a post must have.")
@options.site_and_store()
def group(
    name: str, members: tuple[str, ...], at_most: int | None, exactly: int | None, site: str, store: Store
) -> None:
    """Limit how many of these tags a post has. It replaces an earlier group with this NAME."""
    if at_most and exactly:
        raise click.UsageError("give either --at-most or --exactly")
    bounds = exactly or at_most or 1, exactly or 0
    outcome = f"a post has {'exactly' if exactly else 'at most'} {bounds[0]} of the group {name!r}"
    _warn_of_unknown(store, site, members)
    _change(store, site, lambda policy: policy.group(name, members, *bounds), outcome)


@tags.command()
@click.argument("name")
@options.site_and_store()
def ungroup(name: str, site: str, store: Store) -> None:
    """Remove the group NAME. Its tags stay."""
    _change(store, site, lambda policy: policy.ungroup(name), f"{name!r} is not a group")


@tags.command()
@click.argument("tag")
@click.argument("categories", metavar="[CATEGORY]...", nargs=-1)
@options.site_and_store()
def restrict(tag: str, categories: tuple[str, ...], site: str, store: Store) -> None:
    """Allow TAG only on posts in these categories. With none, allow it everywhere."""
    where = f"only in {', '.join(map(repr, categories))}" if categories else "everywhere"
    _warn_of_unknown(store, site, [tag])
    _change(store, site, lambda policy: policy.restrict(tag, categories), f"{tag!r} is allowed {where}")


@tags.command()
@click.argument("number", type=click.IntRange(0, MAX_TAGS))
@options.site_and_store()
def most(number: int, site: str, store: Store) -> None:
    """Allow a post at most NUMBER tags. 0 removes the limit."""
    outcome = f"the most tags on a post is {number}" if number else "a post may have any number of tags"
    _change(store, site, lambda policy: replace(policy, most_tags=number or None), outcome)


@tags.command()
@options.as_json
@options.site_and_store(read_only=True)
def rules(as_json: bool, site: str, store: Store) -> None:
    """Show the blocked tags, aliases, declared tags and rules."""
    check_exists(store, site)
    policy = site_policy(store, site)
    if as_json:
        click.echo(orjson.dumps(policy.rules_to_json()))
        return
    for kind, rule in _listed(policy):
        click.echo(printable(f"{kind:8} {rule}"))


def _listed(policy: Policy) -> Iterator[tuple[str, Any]]:
    yield from (("blocked", tag) for tag in sorted(policy.blocked.values()))
    yield from (("alias", f"{tag} -> {target}") for tag, target in sorted(policy.targets.items()))
    yield from (("declared", f"{tag}: {text}" if text else tag) for tag, text in sorted(policy.declared.items()))
    yield from (("group", f"{name}: {group}") for name, group in sorted(policy.groups.items()))
    yield from (("only in", f"{', '.join(names)}: {tag}") for tag, names in sorted(policy.categories.items()))
    if policy.most_tags:
        yield "most", policy.most_tags


def _warn_of_unknown(store: Store, site: str, names: Iterable[str]) -> None:
    """A rule may come before its tag, so this is no error."""
    check_exists(store, site)
    model, policy = serving_model(store, site), site_policy(store, site)
    for tag in sorted(unknown_tags(store, model, policy, list(map(check_tag, names)))):
        click.echo(f"Warning: no post has the tag {tag!r}, and it is not declared.", err=True)


def _change(store: Store, site: str, change: Callable[[Policy], Policy], outcome: str) -> None:
    check_exists(store, site)
    _report(change_policy(store, site, change), outcome)


def _report(has_changed: bool, outcome: str) -> None:
    click.echo(f"Now {outcome}." if has_changed else f"Nothing changed: {outcome}.", err=True)
