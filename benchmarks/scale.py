"""A generated site, and one ten times its size, in real Redis: `python -m benchmarks.scale [POSTS [sqlite]]`.

SQLite takes a site several times as fast, and a scorer holds the same model from either.
"""

import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice, product
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import redis
from numpy.typing import NDArray

from benchmarks.markdown import print_table
from benchmarks.peers import peak_bytes
from deploy.local import RedisServer
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Tags
from tagstream.stores.base import Store
from tagstream.stores.redis import SNAPSHOTS_VARIABLE, RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream.stores.sqlite_file import FILE_NAME
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream.warm_up import compile_kernels
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.steps import Context
from tagstream_services.runtime.suggester import Suggester

POSTS_A_TAG = 24  # 50,000 tags at 1.2 million posts
SITE = "site"
BATCH = 1000
TURNS, BATCHES_A_TURN = 40, 5  # the first half of the turns warm up
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]


def _word(number: int) -> str:
    return (
        _word(number // len(_SYLLABLES) - 1) + _word(number % len(_SYLLABLES))
        if number >= len(_SYLLABLES)
        else _SYLLABLES[number]
    )


def _zipf(random: np.random.Generator, size: int, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Ranks from 0, each as likely as 1 / (rank + 3)."""
    return (3 * ((size + 3) / 3) ** random.random(shape) - 3).astype(np.int64)


def generate(size: int, seed: int) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Endless batches of a site of this size. A title has eight content words, and three tags.

    Half of the words are drawn from the whole vocabulary, and half from the 200 that go with one of the tags.
    """
    random, tags, vocabulary = np.random.default_rng(seed), size // POSTS_A_TAG, size // 6
    words = np.array([_word(number + 100) for number in range(vocabulary)], object)
    while True:
        chosen = _zipf(random, tags, (BATCH, 3))
        topical = (chosen[:, [0, 0, 1, 2]] + _zipf(random, 200, (BATCH, 4)) * 7919) % vocabulary
        titles = random.permuted(np.hstack([topical, _zipf(random, vocabulary, (BATCH, 4))]), axis=1)
        yield list(map(" ".join, words[titles])), [list(dict.fromkeys(names)) for names in words[chosen]]


def open_store(url: str) -> Store:
    return RedisStore(url) if url.startswith("redis://") else SqliteStore(Path(url))


def stored_bytes(url: str) -> int:
    if url.startswith("redis://"):
        return int(redis.from_url(url).info("memory")["used_memory"])
    return (Path(url) / FILE_NAME).stat().st_size


def fill(url: str, size: int, posts: range, seed: int) -> int:
    """Write these posts of a site of this size. Returns how many tags are in use."""
    analyzer = Analyzer(DEFAULT_TEXT_SETTINGS)
    with closing(open_store(url)) as store:
        for first, (texts, tags) in zip(posts[::BATCH], generate(size, seed), strict=False):
            numbered = enumerate(zip(analyzer(texts).terms, tags, strict=True), first)
            entries = [Entry(id=str(i), terms=terms, tags=Tags(names=names)) for i, (terms, names) in numbered]
            store.write(entries={ModelId(SITE): entries})
        return store.size(ModelId(SITE)).tags


_suggester: Suggester  # each site has a process of its own, in which the next two functions run


def start(url: str) -> float:
    """The seconds to the first suggestion, without loading the kernels."""
    global _suggester
    compile_kernels()
    _suggester, started = Suggester(PIPELINE, Context(open_store(url))), time.perf_counter()
    _suggester.refresh(SITE)
    _suggester.suggest(SITE, [_word(100)])
    return time.perf_counter() - started


def take_turn(batches: list[list[str]]) -> float:
    """The seconds for each suggestion."""
    started = time.perf_counter()
    for texts in batches:
        _suggester.suggest(SITE, texts)
    return (time.perf_counter() - started) / (len(batches) * BATCH)


def prepare(url: str, size: int) -> tuple[int, float, int]:
    """The site's tags, and a recount's seconds and peak memory. Its snapshot then lacks the last BATCH posts."""
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        fill(url, size, range(size - BATCH), 0)
        recount = worker.submit(start, url).result(), worker.submit(peak_bytes).result()
    return fill(url, size, range(size - BATCH, size), 2), *recount


def main(largest: int, in_sqlite: bool) -> None:
    """The sites take turns, so that a change in the machine's speed meets both."""
    with ExitStack() as stack:
        folder, sizes = Path(stack.enter_context(tempfile.TemporaryDirectory())), (largest // 10, largest)
        os.environ.update({"OPENBLAS_NUM_THREADS": "1", SNAPSHOTS_VARIABLE: str(folder / "snapshots")})
        urls = {size: str(folder / str(size)) for size in sizes}
        if not in_sqlite:
            urls = {size: stack.enter_context(RedisServer(Path(path))).url for size, path in urls.items()}
        prepared = {size: prepare(urls[size], size) for size in sizes}
        workers = {size: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for size in sizes}
        starts = {size: workers[size].submit(start, urls[size]).result() for size in sizes}
        titles, times = {size: generate(size, 1) for size in sizes}, defaultdict(list)
        for _, size in product(range(TURNS), sizes):
            batches = [texts for texts, _ in islice(titles[size], BATCHES_A_TURN)]
            times[size].append(workers[size].submit(take_turn, batches).result())
        rows = []
        for size, (tags, recount, recount_memory) in prepared.items():
            memory = workers[size].submit(peak_bytes).result(), recount_memory, stored_bytes(urls[size])
            speed = f"{median(times[size][TURNS // 2 :]) * 1e6:.1f} µs", f"{starts[size]:.2f} s", f"{recount:.1f} s"
            rows.append([f"{size:,}", f"{tags:,}", *speed, *(f"{used / 1e6:,.0f} MB" for used in memory)])
    speeds = "A suggestion", "Start from a snapshot", "Recount"
    print_table(["Posts", "Tags", *speeds, "Scorer's peak memory", "In a recount", "Store"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_200_000, sys.argv[2:] == ["sqlite"])
