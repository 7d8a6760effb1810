"""Tagstream beside batch classifiers: `python -m benchmarks.peers DATA [SET...]`. Prints a table for each set."""

import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import datasets
from benchmarks.systems import SYSTEMS

SINGLE_POSTS = 500


class Figures(NamedTuple):
    precision: float
    recall: float
    rate: float  # posts a second, in one batch of texts that the system has not seen
    latency: float  # seconds
    training: float  # seconds
    memory: float  # bytes


def measure(system: str, data: Path, name: str) -> Figures:
    """Runs in a process of its own."""
    for stream in sys.stdout, sys.stderr:  # Omikuji's log and progress bars
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    train, test = datasets.split(datasets.read(data, name))
    texts = [post["text"] for post in test]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        suggest = SYSTEMS[system](train, datasets.LANGUAGES[name], Path(folder))
        training = time.perf_counter() - started
        suggest([post["text"] for post in train[-10:]])  # some load their model on the first call
        started = time.perf_counter()
        offered = suggest(texts)
        rate = len(texts) / (time.perf_counter() - started)
        latencies = []
        for text in texts[:SINGLE_POSTS]:
            started = time.perf_counter()
            suggest([text])
            latencies.append(time.perf_counter() - started)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Figures(*datasets.accuracy(offered, test), rate, median(latencies), training, memory)


def main(data: Path, names: list[str]) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    for name in names:
        print(f"\n| {name} | P@1 | R@5 | Posts/s | One post | Training | Peak memory |\n|{' --- |' * 7}")
        for system in SYSTEMS:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                got = process.submit(measure, system, data, name).result()
            print(
                f"| {system} | {got.precision:.3f} | {got.recall:.3f} | {got.rate:,.0f} | {got.latency * 1e6:.0f} µs"
                f" | {got.training:.1f} s | {got.memory / 1e6:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["stackoverflow", "se-physics"])
