"""Tagstream beside batch classifiers: `python -m benchmarks.peers DATA [SET...]`. Prints a table for each set.

`titles` and `posts` each name a group of sets. Without a name, both groups run.
"""

import gc
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from benchmarks import datasets
from benchmarks.datasets import NLBSE, POST_SETS, Post
from benchmarks.markdown import print_table
from benchmarks.systems import (
    POST_SYSTEMS,
    SYSTEMS,
    TAGSTREAM,
    TITLE_SYSTEMS,
    TITLES_ONLY,
    WITH_ENCODER,
    Suggest,
    encoder_for,
)

TURNS = 5
SINGLE_POSTS = 100  # a turn
ENCODED_POSTS = 200
LANGUAGES = datasets.LANGUAGES | POST_SETS
GROUPS = {"titles": ["stackoverflow", "se-physics"], "posts": list(POST_SETS)}


class Figures(NamedTuple):
    precision: float
    recall: float
    macro_f1: float
    rate: float  # posts a second, in batches
    one_post: float  # seconds, as is the next
    training: float
    memory: int


_suggest: Suggest  # each system has a process of its own, in which the next four functions run


def train(system: str, data: Path, name: str, folder: Path) -> float:
    global _suggest
    for stream in sys.stdout, sys.stderr:  # Omikuji's log and progress bars
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    posts = datasets.read_split(data, name).train
    if name in POST_SETS and system.startswith(TAGSTREAM):  # or loading kernels and models would blur the ratios
        SYSTEMS[system](posts[:50], LANGUAGES[name], folder / "warm-up")
        folder /= "state"
    started = time.perf_counter()
    _suggest = SYSTEMS[system](posts, LANGUAGES[name], folder)
    seconds = time.perf_counter() - started
    _suggest(without_tags(name, posts[-10:]))  # some load their model on the first call
    gc.freeze()  # or a search for cycles through all that training left would fall on one system's turn
    return seconds


def take_turn(posts: list[Post | str], singles: int) -> tuple[list[list[str]], float, float]:
    """The tags for posts that are new to the system, the seconds for each in that batch, and those for one alone."""
    started = time.perf_counter()
    offered = _suggest(posts)
    each, alone = (time.perf_counter() - started) / len(posts), []
    for post in posts[:singles]:
        started = time.perf_counter()
        _suggest([post])
        alone.append(time.perf_counter() - started)
    return offered, each, median(alone)


def encoder_rate(language: str, posts: list[Post]) -> float:
    """Posts a second, for the encoder alone."""
    from tagstream.text.encoder import load_encoder
    from tagstream.text.posts import summary_of

    encoder = load_encoder(encoder_for(language))
    texts = [summary_of(post["text"], post.get("body") or "") for post in posts]
    started = time.perf_counter()
    encoder(texts)
    return len(texts) / (time.perf_counter() - started)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def without_tags(name: str, posts: list[Post]) -> list[Post | str]:
    if name not in POST_SETS:
        return [post["text"] for post in posts]
    return [{field: post[field] for field in ("text", "body", "category") if field in post} for post in posts]


def compare(data: Path, name: str) -> tuple[dict[str, Figures], float]:
    """Each system's figures, and the encoder's rate or 0.

    The systems take turns, so that a change in the machine's speed meets them all. On the sets of whole posts, two
    train at a time, the slowest first.
    """
    test, whole = datasets.read_split(data, name).test, name in POST_SETS
    has_bodies = any(post.get("body") for post in test)
    systems = [system for system in (POST_SYSTEMS if whole else TITLE_SYSTEMS) if has_bodies or system != TITLES_ONLY]
    with ExitStack() as stack:
        folders = {system: Path(stack.enter_context(tempfile.TemporaryDirectory())) for system in systems}
        workers = {system: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for system in systems}

        def trained(system: str) -> tuple[str, float]:
            return system, workers[system].submit(train, system, data, name, folders[system]).result()

        with ThreadPoolExecutor(2 if whole else 1) as threads:
            order = sorted(systems, key=lambda system: whole and system in (TAGSTREAM, TITLES_ONLY))
            training = dict(threads.map(trained, order))
        turns, singles = defaultdict(list), SINGLE_POSTS // 5 if whole else SINGLE_POSTS
        for turn in range(TURNS):
            asked = without_tags(name, test[turn * len(test) // TURNS : (turn + 1) * len(test) // TURNS])
            for system, worker in workers.items():
                turns[system].append(worker.submit(take_turn, asked, singles).result())
        figures = {}
        for system, worker in workers.items():
            batches, each, alone = zip(*turns[system], strict=True)
            offered = [tags for batch in batches for tags in batch]
            accuracy = *datasets.accuracy(offered, test), datasets.first_choice_macro_f1(offered, test)
            memory = worker.submit(peak_bytes).result()
            figures[system] = Figures(*accuracy, 1 / median(each), median(alone), training[system], memory)
        if not whole:
            return figures, 0
        return figures, workers[WITH_ENCODER].submit(encoder_rate, LANGUAGES[name], test[:ENCODED_POSTS]).result()


def print_set(name: str, figures: dict[str, Figures]) -> None:
    rows = [
        [
            system,
            f"{one.precision:.3f}",
            f"{one.macro_f1 if name in NLBSE else one.recall:.3f}",
            f"{one.rate:,.0f}",
            f"{one.one_post * 1e6:.0f} µs",
            f"{one.training:.1f} s",
            f"{one.memory / 1e6:.0f} MB",
        ]
        for system, one in figures.items()
    ]
    second = "Macro-F1" if name in NLBSE else "R@5"
    print_table([name, "P@1", second, "Posts/s", "One post", "Training", "Peak memory"], rows)
    sys.stdout.flush()


def print_summaries(figures: dict[str, dict[str, Figures]], encoder_rates: dict[str, float]) -> None:
    if projects := [name for name in NLBSE if name in figures]:
        scores = {system: [figures[name][system].macro_f1 for name in projects] for system in POST_SYSTEMS}
        rows = [[system, *(f"{score:.3f}" for score in (*some, fmean(some)))] for system, some in scores.items()]
        print_table(["Macro-F1 of the first choice", *projects, "Mean"], rows)
    rows = []
    for name in filter(POST_SETS.__contains__, figures):
        posts, titles, ratios = figures[name][TAGSTREAM], figures[name].get(TITLES_ONLY), ["", ""]
        if titles:
            ratios = [f"{posts.rate / titles.rate:.2f}", f"{titles.training / posts.training:.2f}"]
        rows.append([name, *ratios, f"{encoder_rates[name]:,.0f}"])
    if rows:
        print_table(["Set", "Posts for each title: suggesting", "Learning", "Encoder alone, posts/s"], rows)


def main(data: Path, wanted: list[str]) -> None:
    names = list(dict.fromkeys(name for word in wanted or GROUPS for name in GROUPS.get(word, [word])))
    for name in names:
        if name not in LANGUAGES:
            sys.exit(f"{name} is not one of {', '.join([*GROUPS, *LANGUAGES])}")
        if not (data / f"{name}.jsonl.gz").is_file():
            sys.exit(f"{data} lacks {name}.jsonl.gz")
    figures, encoder_rates = {}, {}
    for name in names:
        figures[name], encoder_rates[name] = compare(data, name)
        print_set(name, figures[name])
    print_summaries(figures, encoder_rates)


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    main(Path(sys.argv[1]), sys.argv[2:])
