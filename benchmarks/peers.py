"""Tagstream beside batch classifiers: `python -m benchmarks.peers DATA [SET...]`. Prints a table for each set."""

import gc
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from benchmarks import datasets
from benchmarks.markdown import print_table
from benchmarks.systems import SYSTEMS, Suggest

TURNS = 5
SINGLE_POSTS = 100  # a turn

_suggest: Suggest  # each system has a process of its own, in which the next three functions run


def train(system: str, data: Path, name: str, folder: Path) -> float:
    global _suggest
    for stream in sys.stdout, sys.stderr:  # Omikuji's log and progress bars
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    posts, started = datasets.split(datasets.read(data, name)).train, time.perf_counter()
    _suggest = SYSTEMS[system](posts, datasets.LANGUAGES[name], folder)
    seconds = time.perf_counter() - started
    _suggest([post["text"] for post in posts[-10:]])  # some load their model on the first call
    gc.freeze()  # or a search for cycles through all that training left would fall on one system's turn
    return seconds


def take_turn(texts: list[str]) -> tuple[list[list[str]], float, float]:
    """The tags for texts that are new to the system, the seconds for each in that batch, and those for one alone."""
    started = time.perf_counter()
    offered = _suggest(texts)
    each, alone = (time.perf_counter() - started) / len(texts), []
    for text in texts[:SINGLE_POSTS]:
        started = time.perf_counter()
        _suggest([text])
        alone.append(time.perf_counter() - started)
    return offered, each, median(alone)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def compare(data: Path, name: str) -> None:
    """The systems take turns, so that a change in the machine's speed meets them all."""
    test = datasets.split(datasets.read(data, name)).test
    with ExitStack() as stack:
        folders = {system: Path(stack.enter_context(tempfile.TemporaryDirectory())) for system in SYSTEMS}
        workers = {system: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for system in SYSTEMS}
        training = {
            system: workers[system].submit(train, system, data, name, folders[system]).result() for system in workers
        }
        turns = defaultdict(list)
        for turn in range(TURNS):
            texts = [post["text"] for post in test[turn * len(test) // TURNS : (turn + 1) * len(test) // TURNS]]
            for system, worker in workers.items():
                turns[system].append(worker.submit(take_turn, texts).result())
        rows = []
        for system, worker in workers.items():
            offered, each, alone = zip(*turns[system], strict=True)
            precision, recall = datasets.accuracy([tags for some in offered for tags in some], test)
            speed = f"{1 / median(each):,.0f}", f"{median(alone) * 1e6:.0f} µs", f"{training[system]:.1f} s"
            memory = f"{worker.submit(peak_bytes).result() / 1e6:.0f} MB"
            rows.append([system, f"{precision:.3f}", f"{recall:.3f}", *speed, memory])
    print_table([name, "P@1", "R@5", "Posts/s", "One post", "Training", "Peak memory"], rows)


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    for name in sys.argv[2:] or ["stackoverflow", "se-physics"]:
        compare(Path(sys.argv[1]), name)
