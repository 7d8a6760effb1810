"""Edits to a fixed set of posts for half an hour, and the memory of each process meanwhile."""

import asyncio
import time
from pathlib import Path

import click
import uvloop

from benchmarks import datasets
from benchmarks.load import traffic
from benchmarks.load.driver import driving
from benchmarks.load.pipeline import PRODUCT, RunningPipeline, running
from benchmarks.markdown import print_table

POSTS = 10_000
_TICK = 1.0
_PERIODS = 6
_FLAT = 1.05  # the most that the last period's peak may be of the second's; the first is the warm-up


async def soak(pipeline: RunningPipeline, edits: traffic.Traffic, rate: int, seconds: float) -> list[dict[str, float]]:
    """For each period, each process's peak in megabytes."""
    peaks: list[dict[str, float]] = [{} for _ in range(_PERIODS)]
    async with driving(pipeline) as driver:
        start = time.perf_counter()
        sending = asyncio.create_task(driver.send_on_schedule(edits, round(rate * seconds), rate, start, _TICK))
        for number, peak in enumerate(peaks, 1):
            while time.perf_counter() < start + seconds * number / _PERIODS:
                peak |= {name: max(now, peak.get(name, 0)) for name, now in pipeline.megabytes().items()}
                await asyncio.sleep(1)
            sizes = ", ".join(f"{name} {size:.0f} MB" for name, size in peak.items())
            click.echo(f"{driver.sent:,} sent, {driver.sent - await driver.finished():,} waiting: {sizes}", err=True)
        await sending
        await driver.drain()
    return peaks


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--minutes", default=30, type=click.IntRange(1), show_default=True)
@click.option("--rate", default=1000, type=click.IntRange(1, 20_000), show_default=True, help="Edits a second.")
def main(data: Path, minutes: int, rate: int) -> None:
    """DATA is the folder with se-physics.jsonl.gz."""
    edits = traffic.edits(datasets.read(data, "se-physics"), POSTS)
    with running(PRODUCT) as (pipeline,):
        peaks = uvloop.run(soak(pipeline, edits, rate, 60 * minutes))
    print(f"{60 * minutes * rate:,} edits to {POSTS:,} posts. Peak resident memory in MB:\n")
    periods = [f"To {minutes * number / _PERIODS:.3g} min" for number in range(1, _PERIODS + 1)]
    rows = []
    for name in peaks[0]:
        growth = peaks[-1][name] / peaks[1][name]
        verdict = "not judged" if name == "kafka" else "yes" if growth <= _FLAT else "NO"  # Java grows into its heap
        rows.append([name, *(f"{peak[name]:.0f}" for peak in peaks), f"{growth:.2f}", verdict])
    print_table(["Process", *periods, "Last / second", f"At most {_FLAT}"], rows)


if __name__ == "__main__":
    main()
