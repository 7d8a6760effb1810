"""Peak memory of reading a file of posts, and of reading one ten times as large, in each format."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tagstream.readers import BadRow, PostFile, ReadOptions

ALLOWED_GROWTH = 1.2
TITLE = "Why does loaf number {n} come out of the oven so much denser than the last one?"
BODY = "I fed the starter in the morning and shaped the dough at night. " * 12


class Form(NamedTuple):
    start: str
    row: str
    end: str = ""


# Every row differs from the others, so that anything kept for each id, text or tag would show.
FORMS = {
    "JSON Lines": Form("", f'{{{{"id": {{n}}, "text": "{TITLE}", "tags": ["bread", "tag-{{n}}"]}}}}\n'),
    "CSV without ids": Form("title,body,tags\n", f'{TITLE},"{BODY}\n",bread|tag-{{n}}\n'),
    "Posts.xml": Form(
        "<posts>\n",
        f'<row Id="{{n}}" PostTypeId="1" Title="{TITLE}" Body="{BODY}" Tags="|bread|tag-{{n}}|" />\n',
        "</posts>\n",
    ),
}


def write(path: Path, form: Form, megabytes: int) -> int:
    posts = size = 0
    with path.open("w", encoding="utf-8") as file:
        file.write(form.start)
        while size < megabytes * 10**6:
            size += file.write(form.row.format(n=posts))
            posts += 1
        file.write(form.end)
    return posts


def read(path: Path) -> tuple[int, float, float]:
    """The number of posts, the CPU seconds that they took, and this process's peak resident megabytes."""
    start = time.process_time()
    with PostFile(str(path), "benchmark", ReadOptions()) as file:
        posts = sum(not isinstance(item, BadRow) for item in file)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return posts, time.process_time() - start, peak / 10**6


def measure(name: str, megabytes: int) -> float:
    fresh_process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, fresh_process:
        written = write(path := Path(folder, "posts"), FORMS[name], megabytes)
        posts, seconds, peak = fresh_process.submit(read, path).result()
    if posts != written:
        sys.exit(f"{name}: read {posts} of {written} posts")
    print(f"{name:16}{megabytes:6} MB {posts:10,} posts {seconds / posts * 1e6:6.1f} µs a post, peak {peak:.1f} MB")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100, help="the size of the smaller file")
    megabytes = parser.parse_args().megabytes
    growth = max(measure(name, 10 * megabytes) / measure(name, megabytes) for name in FORMS)
    print(f"Ten times the file takes at most {growth:.2f} times the memory.")
    if growth > ALLOWED_GROWTH:
        sys.exit(f"That is more than {ALLOWED_GROWTH}.")


if __name__ == "__main__":
    main()
