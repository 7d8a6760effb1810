"""A generated site, and one ten times its size, in real Redis: `python -m benchmarks.scale [POSTS]`."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import redis
from numpy.typing import NDArray

from deploy.local import RedisServer
from tagstream.messages_pb2 import Entry, Tags
from tagstream.stores.redis import RedisStore
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream.warm_up import compile_kernels
from tagstream_services.suggester import Suggester

POSTS_A_TAG = 24  # 50,000 tags at 1.2 million posts
BATCH = 1000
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


def fill(url: str, size: int) -> None:
    analyzer = Analyzer(DEFAULT_TEXT_SETTINGS)
    with closing(RedisStore(url)) as store:
        for first, (texts, tags) in zip(range(0, size, BATCH), generate(size, 0), strict=False):
            posts = enumerate(zip(analyzer(texts).terms, tags, strict=True), first)
            store.learn(
                {"site": [Entry(id=str(i), terms=terms, tags=Tags(names=names)) for i, (terms, names) in posts]}
            )


def measure(url: str, size: int) -> tuple[int, float, float, float]:
    """In a process of its own: the tags, the seconds to load and for each suggestion, and the peak of memory."""
    compile_kernels()
    store, started = RedisStore(url), time.perf_counter()
    suggester = Suggester(store)
    suggester.refresh("site")
    loading, times = time.perf_counter() - started, []
    for _, (texts, _) in zip(range(200), generate(size, 1), strict=False):
        started = time.perf_counter()
        suggester.suggest("site", texts)
        times.append((time.perf_counter() - started) / BATCH)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return store.size("site").tags, loading, median(times[100:]), memory


def main(largest: int) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print(f"| Posts | Tags | A suggestion | Loading | Scorer's peak memory | Redis's memory |\n|{' --- |' * 6}")
    for size in largest // 10, largest:
        with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
            fill(server.url, size)
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                tags, loading, each, memory = process.submit(measure, server.url, size).result()
            used = redis.Redis.from_url(server.url).info("memory")["used_memory"]
        print(
            f"| {size:,} | {tags:,} | {each * 1e6:.1f} µs | {loading:.1f} s"
            f" | {memory / 1e6:,.0f} MB | {used / 1e6:,.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_200_000)
