"""Top rates, latencies and a burst, for Tagstream and for a pipeline that does nothing, in one run."""

import asyncio
import gc
from collections import defaultdict
from itertools import product
from pathlib import Path

import click
import uvloop

from benchmarks import datasets
from benchmarks.load import tables, trials
from benchmarks.load.driver import driving
from benchmarks.load.pipeline import BASELINE, PRODUCT, RunningPipeline, running
from benchmarks.load.traffic import new_posts
from benchmarks.load.trials import Tally

_SETTLE_SECONDS = 1.2  # for the last commits, and for the scorer to catch up


async def measure(
    ours: RunningPipeline, empty: RunningPipeline, posts: list[datasets.Post], rounds: int, seconds: float
) -> None:
    """The pipelines take turns, so that a change in the machine's speed meets both."""
    history, later = posts[: len(posts) // 2], posts[len(posts) // 2 :]
    traffic = {
        "untagged": new_posts(later, tagged=False, first_id=100_000_000),
        "tagged": new_posts(later, tagged=True, first_id=500_000_000),
    }
    top: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    half: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    async with driving(ours) as our_driver, driving(empty) as empty_driver:
        drivers = {PRODUCT: our_driver, BASELINE: empty_driver}

        click.echo(f"Learning {len(history):,} posts, and warming up", err=True)
        await our_driver.send(new_posts(history, tagged=True, first_id=0), len(history))
        await our_driver.drain()
        for driver in drivers.values():
            await trials.flood(driver, traffic["untagged"], seconds / 4, Tally())

        click.echo("Top rates", err=True)
        for _, kind, name in product(range(rounds), traffic, drivers):
            await asyncio.sleep(_SETTLE_SECONDS)
            await trials.flood(drivers[name], traffic[kind], seconds, top[kind, name])

        click.echo("Latencies", err=True)
        for _, kind, name in product(range(rounds), traffic, drivers):
            await asyncio.sleep(_SETTLE_SECONDS)
            await trials.steady(drivers[name], traffic[kind], top[kind, PRODUCT].rate / 2, seconds, half[kind, name])

        click.echo("A burst", err=True)
        await asyncio.sleep(_SETTLE_SECONDS)
        top_rate = top["untagged", PRODUCT].rate
        burst = await trials.burst(our_driver, traffic["untagged"], tables.BURST_FACTOR * top_rate, seconds / 3)

    tables.print_targets(top, half, burst)
    tables.print_costs("At the top rate", top)
    tables.print_costs("At half of Tagstream's top rate", half)
    tables.print_latencies(half)
    tables.print_burst(burst, top_rate)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=4, type=click.IntRange(1), show_default=True, help="Turns for each case.")
@click.option("--seconds", default=6.0, type=click.FloatRange(0.5), show_default=True, help="The length of a turn.")
def main(data: Path, rounds: int, seconds: float) -> None:
    """DATA is the folder with se-physics.jsonl.gz."""
    posts = datasets.split(datasets.read(data, "se-physics")).train
    gc.disable()  # a pause in this process would pass for the pipeline's
    with running(PRODUCT, BASELINE) as (ours, empty):
        uvloop.run(measure(ours, empty, posts, rounds, seconds))


if __name__ == "__main__":
    main()
