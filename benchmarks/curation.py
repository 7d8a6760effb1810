"""How well the audit, merge proposals and declared tags work on real posts with known faults, and what a lookup takes.

python -m benchmarks.curation DATA [--set NAME] [--only PART]
"""

import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.datasets import LANGUAGES, NLBSE, POST_SETS, Post, read, split
from tagstream.curation.lookup import TagIndex
from tagstream.decision.policy import Policy
from tagstream.messages_pb2 import Entry, Tags
from tagstream.model.model import Model
from tagstream.stores.base import Store
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.api import Site
from tagstream_services.operations.audit import audit_site
from tagstream_services.sites.policy import change_policy

PLANTED_SHARE, CHANGED_TAGS, LEAST_POSTS, LOOKUP_TAGS = 0.02, 20, 30, 50_000


@contextmanager
def learned(posts: list[Post], language: str) -> Iterator[tuple[Site, Store, float]]:
    """With the seconds that learning took."""
    with TemporaryDirectory() as folder, Site(state=folder) as site:
        site.configure(language=language)
        site.suggest("")  # loads the compiled code
        started = time.perf_counter()
        site.learn(posts)
        with closing(SqliteStore(Path(folder))) as store:
            yield site, store, time.perf_counter() - started


def wrong_tags(posts: list[Post], language: str, rng: random.Random) -> None:
    """Some posts get one more tag, drawn by frequency."""
    uses, planted = [tag for post in posts for tag in post["tags"]], set()
    for post in rng.sample(posts, round(PLANTED_SHARE * len(posts))):
        while (tag := rng.choice(uses)) in post["tags"]:
            pass
        post["tags"].append(tag)
        planted.add((str(post["id"]), tag))
    with learned(posts, language) as (site, store, replay_seconds):
        started = time.perf_counter()
        findings = audit_site(store, site.name).findings
        seconds = time.perf_counter() - started
    for lines in (3 * len(planted), 10 * len(planted)):
        found = planted & {finding[:2] for finding in findings[:lines]}
        click.echo(f"Of {len(planted)} wrong tags, {len(found) / len(planted):.1%} are in the first {lines} lines")
    problems = dict(Counter(finding.problem for finding in findings))
    click.echo(f"{problems} in {seconds:.1f} s, {seconds / replay_seconds:.2f} times the replay's time")


def _some_tags(posts: list[Post], rng: random.Random) -> list[str]:
    uses = Counter(tag for post in posts for tag in post["tags"])
    return rng.sample([tag for tag, count in uses.items() if count >= LEAST_POSTS], CHANGED_TAGS)


def split_tags(posts: list[Post], language: str, rng: random.Random) -> None:
    """Some tags get a meaningless second name on a third of their posts."""
    twins = {tag: "".join(rng.choices("qxzjk", k=8)) for tag in _some_tags(posts, rng)}
    for post in posts:
        post["tags"] = [twins.get(tag, tag) if rng.random() < 1 / 3 else tag for tag in post["tags"]]
    with learned(posts, language) as (site, store, _):
        alike = [proposal for proposal in audit_site(store, site.name).proposals if proposal.reason == "alike"]
    found = sum(twins.get(one.target) == one.tag or twins.get(one.tag) == one.target for one in alike)
    click.echo(f"Of {len(twins)} split tags, {found} are among the {len(alike)} pairs that are proposed as alike")


def new_tags(posts: list[Post], language: str, rng: random.Random) -> None:
    """Some tags are taken off the learned posts, and declared by name alone."""
    hidden, (train, test) = _some_tags(posts, rng), split(posts)
    for post in train:
        post["tags"] = [tag for tag in post["tags"] if tag not in hidden]
    with learned(train, language) as (site, store, _):
        change_policy(store, site.name, lambda _: Policy(declared=dict.fromkeys(hidden, "")))
        offered = site.suggest_many(test)
    pairs = [(tag in post["tags"], tag in one.tags) for post, one in zip(test, offered, strict=True) for tag in hidden]
    true, shown, both = (sum(column) for column in (*zip(*pairs, strict=True), map(all, pairs)))
    click.echo(
        f"Declared tags: {both / true:.0%} of {true} uses are in the first five, and {both / shown:.0%} are right"
    )


def one_of_a_group(posts: list[Post], language: str, rng: random.Random) -> None:
    """For the NLBSE sets, whose posts have one tag each: all tags become a group. The second half is the test."""
    train, test = split(posts, 0.5)
    tags = {tag for post in train for tag in post["tags"]}
    with learned(train, language) as (site, store, _):
        for rule in ("No rule", "Exactly one"):
            if rule != "No rule":
                change_policy(store, site.name, lambda policy: policy.group("all", tags, at_least=1))
            selected = [[one.tag for one in offered if one.selected] for offered in site.suggest_many(test)]
            several = statistics.fmean(len(ours) > 1 for ours in selected)
            right = statistics.fmean(ours == post["tags"] for ours, post in zip(selected, test, strict=True))
            click.echo(f"{rule}: {several:.0%} of posts get several tags, and {right:.0%} get just their own")


def lookup(posts: list[Post], language: str, rng: random.Random) -> None:
    """The tags are one to three words of the titles. A query is a tag's start, or a tag with a typo."""
    words, tags = [word for post in posts for word in post["text"].lower().split()], set[str]()
    while len(tags) < LOOKUP_TAGS:
        tags.add("-".join(rng.choices(words, k=rng.randint(1, 3))))
    (model := Model(language)).learn(Entry(id=tag, tags=Tags(names=[tag])) for tag in sorted(tags))
    started = time.perf_counter()
    index = TagIndex(model, Policy())
    click.echo(f"The index of {len(tags)} tags takes {time.perf_counter() - started:.2f} s to make")
    asked = rng.sample(sorted(tags), 1000)
    for kind, queries in {
        "A start": [tag[: rng.randrange(len(tag) + 1)] for tag in asked],
        "A typo": [tag[: (place := rng.randrange(len(tag)))] + "q" + tag[place + 1 :] for tag in asked],
    }.items():
        seconds = []
        for query in queries:
            started = time.perf_counter()
            index.find(query, 10)
            seconds.append(time.perf_counter() - started)
        percentiles = statistics.quantiles(seconds, n=100)
        click.echo(f"{kind}: median {1000 * percentiles[49]:.2f} ms, 99th percentile {1000 * percentiles[98]:.2f} ms")


PARTS = {part.__name__: part for part in (wrong_tags, split_tags, new_tags, lookup)}


@click.command()
@click.argument("data", type=Path)
@click.option("--set", "name", default="se-cooking-bodies", show_default=True)
@click.option("--only", type=click.Choice(list(PARTS)))
@click.option("--seed", default=1)
def main(data: Path, name: str, only: str | None, seed: int) -> None:
    usual = [one_of_a_group] if name in NLBSE else PARTS.values()
    for part in [PARTS[only]] if only else usual:
        part(read(data, name), (LANGUAGES | POST_SETS)[name], random.Random(seed))


if __name__ == "__main__":
    main()
