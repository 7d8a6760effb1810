"""How often Tagstream is right: `python -m benchmarks.accuracy DATA [TABLE...]`. Prints Markdown tables."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from benchmarks import datasets
from benchmarks.datasets import LANGUAGES, POST_SETS, Post
from tagstream.evaluation.metrics import Calibration, Prediction
from tagstream.suggestions import Suggestions
from tagstream.tags import tag_key
from tagstream.text.settings import CHOICES
from tagstream_services.api import Site


@contextmanager
def trained(posts: list[Post], **settings: str) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder, Site(state=folder) as site:
        site.configure(**settings)
        site.learn(posts)
        yield site


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def shown(*figures: float) -> str:
    return " / ".join(f"{figure:.3f}" for figure in figures)


def headline(data: Path) -> None:
    """A site that has learned whole posts is also asked about their bare titles."""
    header("Set", "P@1 / R@5", "Calibration error", "R@5 of tags with 1 to 5 uses", "Bare titles", "Their calibration")
    for name, language in (LANGUAGES | POST_SETS).items():
        train, test = datasets.read_split(data, name)
        with trained(train, language=language) as site:
            answers = site.suggest_many(test)
            cells = [*figures_of(answers, test), rare_recall(answers, train, test)]
            bare = site.suggest_many([post["text"] for post in test]) if test[0].get("body") else None
        row(name, *cells, *(figures_of(bare, test) if bare else ("", "")))


def figures_of(answers: list[Suggestions], test: list[Post]) -> tuple[str, str]:
    return shown(*datasets.accuracy([answer.tags for answer in answers], test)), shown(calibration_error(answers, test))


def rare_recall(answers: list[Suggestions], train: list[Post], test: list[Post]) -> str:
    uses = Counter(tag_key(tag) for post in train for tag in post["tags"])
    found = [
        tag in map(tag_key, answer.tags)
        for answer, post in zip(answers, test, strict=True)
        for tag in map(tag_key, post["tags"])
        if 1 <= uses[tag] <= 5
    ]
    return f"{fmean(found):.3f} of {len(found):,}" if found else ""


def calibration_error(answers: list[Suggestions], test: list[Post]) -> float:
    calibration = Calibration()
    for answer, post in zip(answers, test, strict=True):
        if true := set(map(tag_key, post["tags"])):
            predictions = [Prediction(key := tag_key(tag), tag, p, yes, key in true) for tag, p, yes, _ in answer]
            calibration.add(predictions, len(true))
    return float(calibration.figures()["calibration_error"])


def decisions(data: Path) -> None:
    """What each miss cost selects, and what a chosen tag adds, on the test posts."""
    costs = ("0.33", "1", "f1", "4", "counts")
    header("Precision / recall", *costs, "Other tags, text alone", "with one tag chosen")
    for name, language in LANGUAGES.items():
        train, test = datasets.split(datasets.read(data, name))
        with trained(train, language=language) as site:
            row(name, *(selection(site, test, cost) for cost in costs), *chosen_tags(site, test))


def selection(site: Site, test: list[Post], cost: str) -> str:
    site.configure(miss_cost=cost)
    answers = site.suggest_many([post["text"] for post in test], limit=100)
    selected = [{suggestion.tag.casefold() for suggestion in answer if suggestion.selected} for answer in answers]
    true = [{tag.casefold() for tag in post["tags"]} for post in test]
    hits = sum(map(len, map(set.intersection, selected, true)))
    return shown(hits / sum(map(len, selected)), hits / sum(map(len, true)))


def chosen_tags(site: Site, test: list[Post]) -> tuple[str, str]:
    """One tag of each post is given and the others are sought. From the text alone, the given one is struck out."""
    posts = [post for post in test if len(post["tags"]) > 1]
    given = [post["tags"][number % len(post["tags"])] for number, post in enumerate(posts)]
    others = [{"tags": set(post["tags"]) - {tag}} for post, tag in zip(posts, given, strict=True)]
    alone, helped = [], []
    for post, tag in zip(posts, given, strict=True):
        alone.append(
            [other for other in site.suggest(post["text"], limit=6).tags if other.casefold() != tag.casefold()]
        )
        helped.append(site.suggest(post["text"], tags=[tag]).tags)
    return shown(*datasets.accuracy(alone, others)), shown(*datasets.accuracy(helped, others))


def cold_start(data: Path) -> None:
    """Every post is scored before it is learned, from the very first, which can only miss."""
    posts = datasets.read(data, "se-opendata")
    header("se-opendata", "P@1 / R@5")
    for size in 100, 1000, len(posts):
        with trained([]) as site:
            figures = site.learn(posts[:size])
        row(f"first {size:,} posts", shown(figures["precision_at_1"], figures["recall_at_5"]))


def text_settings(data: Path) -> None:
    """These figures choose a default, so they come from the training part, split again: its newest 20,000 posts."""
    splits = {name: datasets.split(datasets.split(datasets.read(data, name)).train[-20_000:]) for name in LANGUAGES}
    header("Tagger", "Word classes", *splits, "Mean")
    for tagger in CHOICES["tagger"][1]:
        for classes in CHOICES["word_classes"][1]:
            figures = []
            for name, (train, test) in splits.items():
                with trained(train, language=LANGUAGES[name], tagger=tagger, word_classes=classes) as site:
                    answers = site.suggest_many([post["text"] for post in test])
                figures.append(datasets.accuracy([answer.tags for answer in answers], test))
            row(tagger, classes, *(shown(*pair) for pair in figures), shown(*map(fmean, zip(*figures, strict=True))))


def new_tags(data: Path) -> None:
    """How often a tag's first use puts it in the top five for the same title, and how often a repeated title keeps it.

    The first asks about a learned title on purpose, so it is no figure of accuracy. The second judges the confidences.
    """
    header("Set", "As the only tag", "Beside the post's own", "Repeated titles: confidence / precision")
    for name, language in LANGUAGES.items():
        train, test = datasets.split(datasets.read(data, name))
        earlier = {post["text"].casefold(): post["tags"] for post in train}
        repeats = [post for post in test if post["text"].casefold() in earlier]
        with trained(train, language=language) as site:
            outcomes = [
                (suggestion.confidence, suggestion.tag in post["tags"])
                for post, answer in zip(repeats, site.suggest_many(repeats), strict=True)
                for suggestion in answer
                if suggestion.tag in earlier[post["text"].casefold()]
            ]
            offered = [is_offered(site, post, keep_own=number % 2 == 1) for number, post in enumerate(test[:400])]
        honesty = f"{shown(*map(fmean, zip(*outcomes, strict=True)))} of {len(outcomes)}" if outcomes else ""
        row(name, shown(fmean(offered[::2])), shown(fmean(offered[1::2])), honesty)


def is_offered(site: Site, post: Post, *, keep_own: bool) -> bool:
    """The new tag's name is in no title. Up to three of the post's own tags are kept, so that all can be offered."""
    tag = f"zq{post['id']}"
    site.learn([post | {"tags": [*post["tags"][: 3 * keep_own], tag]}])
    return tag in site.suggest(post["text"]).tags


def foreign(data: Path) -> None:
    """The top confidence for titles in a language that is not the site's."""
    header("Site", "Asked about", "No suggestion", "Mean", "Highest")
    languages = LANGUAGES | POST_SETS
    for name, other in ("se-cooking", "tibkat-de"), ("tibkat-de", "annif-fi"), ("annif-fi", "se-physics"):
        with trained(datasets.read_split(data, name).train, language=languages[name]) as site:
            answers = site.suggest_many([post["text"] for post in datasets.read_split(data, other).test[:600]])
        tops = [answer[0].confidence for answer in answers if answer]
        row(name, other, shown(1 - len(tops) / len(answers)), shown(fmean(tops)), shown(max(tops)))


TABLES = {
    table.__name__.replace("_", "-"): table
    for table in (headline, new_tags, foreign, decisions, cold_start, text_settings)
}

if __name__ == "__main__":
    for table in sys.argv[2:] or TABLES:
        TABLES[table](Path(sys.argv[1]))
