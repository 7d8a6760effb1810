"""What one site's bulk of heavy posts costs the server and a second site, beside an ordinary bulk of the same size."""

import random
import string
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import accumulate, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import httpx
import orjson
import psutil

from benchmarks.markdown import print_table
from deploy.local.process import HOST, Server, free_port
from deploy.local.services import TAGSTREAM
from tagstream.events import MAX_TAGS, MAX_TEXT_LENGTH
from tagstream_services.gateway.settings import MAX_BULK_LINES

HEAVY_POSTS = 400
_PAUSE_SECONDS = 0.01  # between the second site's requests
_AFTER_SECONDS = 1.5  # for which it goes on, since the server stores its figures a second later


def made_up_words(rng: random.Random, number: int) -> list[str]:
    return ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(number)]


def json_lines(posts: Sequence[tuple[list[str], list[str]]]) -> bytes:
    """Each post is its words and its tags."""
    rows = ({"id": n, "text": " ".join(words)[:MAX_TEXT_LENGTH], "tags": tags} for n, (words, tags) in enumerate(posts))
    return b"\n".join(map(orjson.dumps, rows))


def bulks() -> dict[str, bytes]:
    """About 2 MB each. The ordinary one has long titles with three tags, both by Zipf's law."""
    rng = random.Random(0)
    words, tags = made_up_words(rng, 20_000), made_up_words(rng, 1000)
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def common(items: list[str], number: int) -> list[str]:
        return rng.choices(items, cum_weights=zipf[: len(items)], k=number)

    def heavy(tags_of_post: Callable[[], list[str]], copies: int = 1) -> bytes:
        texts = [made_up_words(rng, MAX_TEXT_LENGTH // 6) for _ in range(HEAVY_POSTS // copies)]
        return json_lines([(text, tags_of_post()) for text in texts * copies])

    return {
        "ordinary": json_lines([(common(words, 20), common(tags, 3)) for _ in range(MAX_BULK_LINES)]),
        "heavy, the same tags": heavy(lambda: tags[:MAX_TAGS]),
        "heavy, new tags": heavy(lambda: made_up_words(rng, MAX_TAGS)),
        # A pair of words gets counts of its own only once a second post has it.
        "heavy, new tags, each text twice": heavy(lambda: made_up_words(rng, MAX_TAGS), copies=2),
    }


class EmbeddedServer(Server):
    def __init__(self, program: Path, folder: Path) -> None:
        super().__init__("gateway", folder, [free_port()])
        self._program = program
        self.http = httpx.Client(base_url=f"http://{HOST}:{self.ports[0]}", timeout=600, trust_env=False)

    def resident_mb(self) -> float:
        return psutil.Process(int(self._pid_file.read_text())).memory_info().rss / 1e6

    def _prepare(self) -> Sequence[str | Path]:
        return [self._program, "serve", "--port", str(self.ports[0]), "--state", self.folder / "state"]

    def _is_ready(self) -> bool:
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False


class Costs(NamedTuple):
    bulk: float
    write: float  # the second site's longest wait
    suggest: float
    growth: float
    restart: float


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def longest_wait(request: Callable[[], object], until: Future[None]) -> float:
    longest = 0.0
    while not until.done():
        longest = max(longest, seconds(request))
        time.sleep(_PAUSE_SECONDS)
    return longest


def measure(program: Path, bulk: bytes) -> Costs:
    with TemporaryDirectory() as folder, EmbeddedServer(program, Path(folder)) as server, closing(server.http) as http:
        ids, post = count(), {"text": "Why is my bread flat?", "tags": ["bread"]}

        def write() -> None:
            http.put(f"/v1/sites/second/posts/{next(ids)}", json=post).raise_for_status()

        def suggest(site: str = "second") -> None:
            http.post(f"/v1/sites/{site}/suggest", json={"text": post["text"]}).raise_for_status()

        def send_bulk() -> None:
            assert not http.post("/v1/sites/first/posts", content=bulk).raise_for_status().json()["refused"]

        for request in (write, suggest) * 50:  # the first of each kind load compiled code
            request()
        before, finished = server.resident_mb(), Future[None]()
        with ThreadPoolExecutor(3) as threads:
            # The first site's visitors ask too, and their waits for its model must not hold up the second's.
            requests = write, suggest, partial(suggest, "first")
            waits = [threads.submit(longest_wait, request, finished) for request in requests]
            try:
                taken = seconds(send_bulk)
                time.sleep(_AFTER_SECONDS)
            finally:
                finished.set_result(None)
        growth = server.resident_mb() - before
        server.stop()
        return Costs(taken, waits[0].result(), waits[1].result(), growth, seconds(server.start))


@click.command()
@click.option(
    "--tagstream",
    "program",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    default=TAGSTREAM,
    help="The executable to measure, such as another release's.",
)
def main(program: Path) -> None:
    """Send each bulk to a new `tagstream serve`, while a second site writes posts and asks for suggestions."""
    costs = {name: measure(program, bulk) for name, bulk in bulks().items()}
    forms = "{:.2f} s", "{:.2f} s", "{:.2f} s", "{:,.0f} MB", "{:.1f} s"

    def cells(figures: Costs) -> list[str]:
        columns = zip(forms, figures, costs["ordinary"], strict=True)
        return [f"{form.format(figure)} ({figure / ordinary:.1f}x)" for form, figure, ordinary in columns]

    print_table(
        ["Bulk", "Its time", "Second site's longest write", "Its longest suggest", "Memory growth", "Restart"],
        ([name, *cells(figures)] for name, figures in costs.items()),
    )


if __name__ == "__main__":
    main()
