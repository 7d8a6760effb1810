"""Tagstream's speed over fastText's, and a cold command's time: `python -m benchmarks.speed DATA [SET...]`."""

import gc
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import datasets
from benchmarks.datasets import POST_SETS, Post
from benchmarks.markdown import print_table
from benchmarks.peers import LANGUAGES, without_tags
from benchmarks.systems import FASTEST, SYSTEMS
from tagstream_services.api import Site

SETS = ["stackoverflow", "se-physics", "se-cooking-bodies"]
TURNS, SINGLE_POSTS = 5, 300  # a turn
SMALL_SITE, COLD_STARTS = 100, 5


def seconds(call: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def compare(name: str, train: list[Post], test: list[Post], folder: Path) -> list[str]:
    """A table's row. The two take turns, and meet each post first in a batch and then alone."""
    peer, times = SYSTEMS[FASTEST](train, LANGUAGES[name], folder), defaultdict(list)
    with Site(state=folder / "large") as site:
        site.configure(language=LANGUAGES[name])
        site.learn(train)
        site.suggest_many(without_tags(name, train[-10:]))
        gc.freeze()
        for turn in range(TURNS):
            posts = without_tags(name, test[turn * len(test) // TURNS : (turn + 1) * len(test) // TURNS])
            times["batch"].append(seconds(site.suggest_many, posts) / len(posts))
            times["peer's batch"].append(seconds(peer, posts) / len(posts))
            fields = [{"text": post} if isinstance(post, str) else post for post in posts[:SINGLE_POSTS]]
            times["one"] += [seconds(site.suggest, **post) for post in fields]
            times["peer's one"] += [seconds(peer, [post]) for post in posts[:SINGLE_POSTS]]
            times["reasons"] += [seconds(site.suggest, **post, explain=True) for post in fields]
    batch, peer_batch, one, peer_one, reasons = (median(some) * 1e6 for some in times.values())
    return [
        name,
        *(f"{batch:.0f} µs", f"{peer_batch:.0f} µs", f"{peer_batch / batch:.2f}"),
        *(f"{one:.0f} µs", f"{peer_one:.0f} µs", f"{one / peer_one:.1f}", f"{reasons / one:.2f}"),
    ]


def cold_starts(name: str, train: list[Post], folder: Path) -> list[str]:
    """A table's row, for the large state that `compare` has left."""
    with Site(state=folder / "small") as site:
        site.configure(language=LANGUAGES[name])
        site.learn(train[:SMALL_SITE])
    command, times = [Path(sys.executable).with_name("tagstream"), "suggest", train[0]["text"]], defaultdict(list)
    for state in ["small", "large"] * COLD_STARTS:
        run = [*command, "--state", folder / state]
        times[state].append(seconds(subprocess.run, run, check=True, stdout=subprocess.DEVNULL))
    small, large = median(times["small"]), median(times["large"])
    return [name, f"{large:.2f} s", f"{small:.2f} s", f"{large / small:.2f}"]


def main(data: Path, names: list[str]) -> None:
    speeds, starts = [], []
    for name in names:
        train, test = datasets.read_split(data, name)
        with tempfile.TemporaryDirectory() as folder:
            speeds.append(compare(name, train, test, Path(folder)))
            if name not in POST_SETS:
                starts.append(cold_starts(name, train, Path(folder)))
    batches = "In a batch", "fastText", "Rate over fastText's"
    single = "One post", "fastText", "Time over fastText's"
    print_table(["Set", *batches, *single, "With reasons, over without"], speeds)
    print_table(["Set", "`tagstream suggest`", f"On {SMALL_SITE} posts", "Ratio"], starts)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SETS)
