"""Table 1: F1 on the ten commonest classes of the Reuters headlines."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score

from benchmarks.datasets import Split
from benchmarks.markdown import print_table
from benchmarks.papers.mvs.bases import Floats, NaiveBayes, Neighbours, Rocchio, Train
from benchmarks.papers.mvs.examples import vectorize
from benchmarks.papers.mvs.schemes import OneVsAll, Stack
from tagstream_services.api import Site

CLASSES = ("earn", "acq", "money-fx", "grain", "crude", "trade", "interest", "ship", "wheat", "corn")
SEEDS = 3  # RIPPER splits its examples at random

BASES: dict[str, list[Train]] = {
    "Naive Bayes": [NaiveBayes],
    "Rocchio": [Rocchio],
    "kNN": [Neighbours],
    "All three": [NaiveBayes, Rocchio, Neighbours],
}

# By class, then the mean.
PUBLISHED = {
    ("Naive Bayes", "one-vs-all"): (93, 81, 51, 50, 55, 45, 50, 38, 37, 32, 53),
    ("Naive Bayes", "MVS"): (94, 84, 45, 61, 70, 60, 56, 53, 57, 55, 64),
    ("Rocchio", "one-vs-all"): (73, 72, 46, 57, 43, 25, 31, 31, 46, 13, 44),
    ("Rocchio", "MVS"): (91, 60, 60, 74, 73, 69, 68, 52, 63, 61, 67),
    ("kNN", "one-vs-all"): (84, 65, 51, 68, 54, 47, 60, 34, 40, 38, 54),
    ("kNN", "MVS"): (80, 63, 59, 68, 63, 56, 61, 47, 55, 47, 60),
    ("All three", "MVS"): (95, 71, 61, 76, 73, 64, 63, 57, 58, 61, 68),
}


def measure(posts: Split, classes: Sequence[str], seeds: int) -> dict[tuple[str, str], Floats]:
    """By base and scheme: F1 in percent, with a row for each run and a column for each class."""
    train, test, names = vectorize(posts)
    tags = [names.index(name) for name in classes]
    runs: dict[tuple[str, str], list[NDArray[np.bool_]]] = {}
    for base, trains in BASES.items():
        if len(trains) == 1:
            runs[base, "one-vs-all"] = [OneVsAll(trains[0], train).decide(test.terms, tags)]
        if base in ("Naive Bayes", "kNN"):  # costs move a probability, and Rocchio gives none
            runs[base, "with costs"] = [OneVsAll(trains[0], train, costs=True).decide(test.terms, tags)]
        for scheme, held_out in (("MVS", False), ("held out", True)):
            stack = Stack(trains, train, held_out=held_out)
            runs[base, scheme] = [stack.decide(test.terms, tags, seed) for seed in range(seeds)]
    runs["Tagstream", "default"] = [_product(posts, classes)]
    true = test.tags[:, tags].toarray()
    return {name: 100 * np.array([f1_score(true, said, average=None) for said in each]) for name, each in runs.items()}


def print_tables(posts: Split) -> None:
    scores = measure(posts, CLASSES, SEEDS)
    columns = [*PUBLISHED, ("Tagstream", "default")]
    print("Table 1: F1 in percent, with the published figures in brackets\n")
    print_table(
        ["Class", *map(", ".join, columns)],
        zip([*CLASSES, "**Mean**"], *(_column(scores[name], PUBLISHED.get(name)) for name in columns), strict=True),
    )
    print("Mean F1 by scheme, with the range over seeds\n")
    schemes = ("one-vs-all", "with costs", "MVS", "held out")
    print_table(
        ["Base", "One-vs-all", "One-vs-all with costs", "MVS", "MVS on held-out predictions"],
        ([base, *(_mean(scores.get((base, scheme))) for scheme in schemes)] for base in BASES),
    )
    print("Classes where one-vs-all wins\n")
    print_table(
        ["Base", "One-vs-all beats MVS on (points)"],
        ([base, _wins(scores[base, "one-vs-all"], scores[base, "MVS"])] for base in BASES if len(BASES[base]) == 1),
    )


def _product(posts: Split, classes: Sequence[str]) -> NDArray[np.bool_]:
    """What a new site selects after a replay of the training posts."""
    with TemporaryDirectory() as folder, Site(state=Path(folder)) as site:
        site.learn(posts.train)
        offers = site.suggest_many(post["text"] for post in posts.test)
    selections = [{suggestion.tag for suggestion in offer if suggestion.selected} for offer in offers]
    return np.array([[name in selected for name in classes] for selected in selections])


def _column(runs: Floats, published: Sequence[int] | None) -> list[str]:
    ours = [*(f"{f1:.0f}" for f1 in runs.mean(axis=0)), f"**{runs.mean():.1f}**"]
    return [f"{a} ({b})" for a, b in zip(ours, published, strict=True)] if published else ours


def _mean(runs: Floats | None) -> str:
    if runs is None:
        return ""
    means = runs.mean(axis=1)
    return f"{means.mean():.1f}" + (f" ({means.min():.1f} to {means.max():.1f})" if len(means) > 1 else "")


def _wins(ours: Floats, theirs: Floats) -> str:
    leads = zip(CLASSES, ours.mean(axis=0) - theirs.mean(axis=0), strict=True)
    return ", ".join(f"{name} ({lead:.1f})" for name, lead in leads if lead > 0) or "none"
