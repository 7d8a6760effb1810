"""`suggest` over HTTP against an empty route of the same server, idle and while a replay is being learned."""

import gzip
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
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
from tagstream_services.sites.keys import create_key

ROUNDS = 5
BUSY = 64


class Bench:
    def __init__(self, port: int, server: psutil.Process, seconds: float) -> None:
        self._port, self._server, self._seconds = port, server, seconds
        self.loads: defaultdict[tuple[str, int], Load] = defaultdict(Load)
        self.cpu: defaultdict[tuple[str, int], float] = defaultdict(float)

    def measure(self, cases: dict[str, Iterator[bytes]]) -> None:
        """The cases take turns, so that a change in the machine's load meets them all."""
        for _ in range(ROUNDS):
            for connections in (1, BUSY):
                for name, requests in cases.items():
                    before = sum(self._server.cpu_times()[:2])
                    drive(self._port, requests, connections, self._seconds, self.loads[name, connections])
                    self.cpu[name, connections] += sum(self._server.cpu_times()[:2]) - before

    def table(self) -> Iterator[str]:
        yield "| Route | Connections | Requests/s | Of the empty route | Median ms | 99th ms | Server CPU µs |"
        yield "| --- |" + " ---: |" * 6
        rates = {case: load.answered / load.seconds for case, load in self.loads.items()}
        for case in sorted(self.loads, key=lambda case: -case[1]):
            (name, connections), latencies = case, self.loads[case].latencies
            median, tail = np.percentile(latencies, [50, 99]) * 1000
            yield (
                f"| {name} | {connections} | {rates[case]:,.0f} | {rates[case] / rates['empty', connections]:.2f}"
                f" | {median:.2f} | {tail:.1f} | {self.cpu[case] / self.loads[case].answered * 1e6:.0f} |"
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
                    bench, empty = Bench(port, server, seconds), cycle([request("GET", "/healthz", {})])
                    bench.measure(
                        {"empty": empty, "suggest": suggest_requests(), "with reasons": suggest_requests(explain=True)}
                    )
                    pace = _during_replay(bench, suggest_requests(), store, [str(folder / "more.jsonl"), *state])
                finally:
                    server.terminate()
    click.echo("\n".join(bench.table()))
    click.echo(f"\nThe model had {len(learned):,} posts. The replay added {pace:,.0f} a second.")


def _during_replay(bench: Bench, suggest_requests: Iterator[bytes], store: SqliteStore, arguments: list[str]) -> float:
    """Returns the posts learned a second."""
    model = ModelId("default")
    before = store.size(model).posts
    with subprocess.Popen([TAGSTREAM, "replay", *arguments]) as replay:
        try:
            while (first := store.size(model).posts) == before and replay.poll() is None:
                time.sleep(0.1)
            started = time.monotonic()
            bench.measure({"during a replay": suggest_requests})
            if replay.poll() is not None:
                raise click.ClickException("the replay ended before the measurement did: lower --seconds")
            return (store.size(model).posts - first) / (time.monotonic() - started)
        finally:
            replay.terminate()


if __name__ == "__main__":
    main()
