"""`suggest` over HTTP against an empty route of the same server, idle and while a replay is being learned.

The floor is the ratio that `suggest` would have if it cost only the empty route plus `Suggester.suggest`. That call is
timed in this process, on the same state, with one title for each connection.
"""

import gzip
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
import orjson
import psutil

from benchmarks.http_load import Load, drive, request
from deploy.local.process import free_port
from deploy.local.services import TAGSTREAM
from tagstream.ledger import ModelId
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.keys import create_key

ROUNDS = 5
BUSY = 64


class Bench:
    def __init__(self, port: int, server: psutil.Process, seconds: float) -> None:
        self._port, self._server, self._seconds = port, server, seconds
        self.loads: defaultdict[tuple[str, int], Load] = defaultdict(Load)
        self.cpu: defaultdict[tuple[str, int], float] = defaultdict(float)
        self.direct: defaultdict[tuple[str, int], Load] = defaultdict(Load)

    def measure(self, cases: Mapping[str, Iterator[bytes]], direct: Mapping[str, Callable[[int], object]]) -> None:
        """The cases take turns, so that a change in the machine's load meets them all.

        `direct` has, for some cases, a function that answers so many requests without HTTP.
        """
        for _ in range(ROUNDS):
            for connections in (1, BUSY):
                for name, requests in cases.items():
                    before = sum(self._server.cpu_times()[:2])
                    drive(self._port, requests, connections, self._seconds, self.loads[name, connections])
                    self.cpu[name, connections] += sum(self._server.cpu_times()[:2]) - before
                    if name in direct:
                        self._call_directly(direct[name], connections, self.direct[name, connections])

    def _call_directly(self, answer: Callable[[int], object], at_once: int, load: Load) -> None:
        started = time.perf_counter()
        while (elapsed := time.perf_counter() - started) < self._seconds:
            answer(at_once)
            load.answered += at_once
        load.seconds += elapsed

    def table(self) -> Iterator[str]:
        yield (
            "| Route | Connections | Requests/s | Of the empty route | Floor | Median ms | 99th ms | Server CPU µs"
            " | Suggester µs |"
        )
        yield "| --- |" + " ---: |" * 8
        rates = {case: load.answered / load.seconds for case, load in self.loads.items()}
        for case in sorted(self.loads, key=lambda case: -case[1]):
            (name, connections), latencies = case, self.loads[case].latencies
            median, tail = np.percentile(latencies, [50, 99]) * 1000
            empty, floor, suggester = rates["empty", connections], "", ""
            if direct := self.direct.get(case):
                seconds = direct.seconds / direct.answered
                floor, suggester = f"{1 / (1 + empty * seconds):.2f}", f"{seconds * 1e6:.0f}"
            yield (
                f"| {name} | {connections} | {rates[case]:,.0f} | {rates[case] / empty:.2f} | {floor} | {median:.2f}"
                f" | {tail:.1f} | {self.cpu[case] / self.loads[case].answered * 1e6:.0f} | {suggester} |"
            )


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=0.6, help="The length of each turn.")
def main(file: Path, seconds: float) -> None:
    """Learn the oldest 90% of FILE, which is gzipped JSON Lines, and suggest tags for the rest."""
    posts = [orjson.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
    learned, unseen = posts[: len(posts) * 9 // 10], posts[len(posts) * 9 // 10 :]
    with tempfile.TemporaryDirectory() as temporary:
        folder, port = Path(temporary), free_port()
        state = ["--state", str(folder / "state")]
        (folder / "history.jsonl").write_bytes(b"\n".join(map(orjson.dumps, learned)))
        with (folder / "more.jsonl").open("wb") as more:
            for copy in range(5):  # more than can be learned in the time
                more.writelines(orjson.dumps(post | {"id": f"{copy}/{post['id']}"}) + b"\n" for post in learned)
        subprocess.run([TAGSTREAM, "replay", folder / "history.jsonl", *state], check=True, stdout=subprocess.DEVNULL)

        with closing(SqliteStore(folder / "state")) as store:
            headers = {"Authorization": f"Bearer {create_key(store, 'default', 'secret')}"}

            def suggest_requests(**options: bool) -> Iterator[bytes]:
                bodies = (orjson.dumps({"text": post["text"], **options}) for post in unseen)
                return cycle([request("POST", "/v1/sites/default/suggest", headers, body) for body in bodies])

            serve = [str(TAGSTREAM), "serve", "--port", str(port), "--key-rate", "1000000", *state]
            with psutil.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
                try:
                    for line in server.stderr:
                        click.echo(line, nl=False, err=True)
                        if "http://" in line:
                            break
                    else:
                        raise click.ClickException("the server did not start")
                    bench = Bench(port, server, seconds)
                    cases = {
                        "empty": cycle([request("GET", "/healthz", {})]),
                        "suggest": suggest_requests(),
                        "with reasons": suggest_requests(explain=True),
                    }
                    _while_idle(bench, cases, folder / "state", cycle([post["text"] for post in unseen]))
                    pace = _during_replay(bench, suggest_requests(), store, [str(folder / "more.jsonl"), *state])
                finally:
                    server.terminate()
    click.echo("\n".join(bench.table()))
    click.echo(f"\nThe model had {len(learned):,} posts. The replay added {pace:,.0f} a second.")


def _while_idle(bench: Bench, cases: Mapping[str, Iterator[bytes]], state: Path, titles: Iterator[str]) -> None:
    with Deployment(state=state).open(PIPELINE) as runtime:
        runtime.suggester.refresh("default")

        def suggest(count: int, explain: bool = False) -> object:
            return runtime.suggester.suggest("default", list(islice(titles, count)), explain=explain)

        suggest(1, explain=True)  # loads the compiled kernels
        bench.measure(cases, {"suggest": suggest, "with reasons": partial(suggest, explain=True)})


def _during_replay(bench: Bench, suggest_requests: Iterator[bytes], store: SqliteStore, arguments: list[str]) -> float:
    """Returns the posts learned a second."""
    model = ModelId("default")
    before = store.size(model).posts
    with subprocess.Popen([TAGSTREAM, "replay", *arguments]) as replay:
        try:
            while (first := store.size(model).posts) == before and replay.poll() is None:
                time.sleep(0.1)
            started = time.monotonic()
            bench.measure({"during a replay": suggest_requests}, {})
            if replay.poll() is not None:
                raise click.ClickException("the replay ended before the measurement did: lower --seconds")
            return (store.size(model).posts - first) / (time.monotonic() - started)
        finally:
            replay.terminate()


if __name__ == "__main__":
    main()
