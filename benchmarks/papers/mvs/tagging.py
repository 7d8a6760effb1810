"""Section 3: Rocchio against kNN on a site with thousands of tags."""

import time

from benchmarks.datasets import Split
from benchmarks.markdown import print_table
from benchmarks.papers.mvs.bases import Base, Neighbours, Rocchio, ranks
from benchmarks.papers.mvs.examples import Examples, vectorize

PUBLISHED = {"Rocchio": ("32%", "57 ms"), "kNN, k = 10": ("26%", "155 ms")}
_BATCH = 100
_ROUNDS = 5


def top_suggestions(base: Base, test: Examples) -> tuple[float, float]:
    """The share of posts whose top suggestion is right, and the CPU seconds a post. No suggestion is a miss."""
    posts, right, start = test.terms.shape[0], 0, time.process_time()
    for first in range(0, posts, _BATCH):
        batch = slice(first, first + _BATCH)
        right += (ranks(base.confidences(test.terms[batch]), 1) * test.tags[batch]).sum()
    return right / posts, (time.process_time() - start) / posts


def print_comparison(posts: Split) -> None:
    train, test, tags = vectorize(posts)
    bases: list[Base] = [Rocchio(train), Neighbours(train, k=10)]
    rounds = [[top_suggestions(base, test) for base in bases] for _ in range(_ROUNDS)]  # in turns, under equal load
    print(f"Section 3: {len(posts.train):,} posts with {len(tags):,} tags learned, {len(posts.test):,} tested\n")
    print_table(
        ["Classifier", "Top suggestion right", "Time a post"],
        (
            [name, f"{precision:.1%} ({their_precision})", f"{seconds * 1e6:.0f} µs ({their_time})"]
            for (name, (their_precision, their_time)), (precision, seconds) in zip(
                PUBLISHED.items(), map(min, *rounds), strict=True
            )
        ),
    )
