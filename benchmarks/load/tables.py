"""The figures of a run as Markdown, and the targets that they are held to."""

from collections.abc import Mapping

from benchmarks.load.pipeline import BASELINE, PRODUCT, SERVICES
from benchmarks.load.trials import Burst, Tally
from benchmarks.markdown import print_table

Tallies = Mapping[tuple[str, str], Tally]  # by kind of post and by pipeline

BURST_FACTOR = 10
_LEAST_SHARE = {"untagged": 0.4, "tagged": 0.2}  # of the do-nothing rate
_MOST_LATENCY = 2
_MOST_GROWTH = 1.1


def print_targets(top: Tallies, half: Tallies, burst: Burst) -> None:
    checks = []
    for kind, share in _LEAST_SHARE.items():
        ratio = top[kind, PRODUCT].rate / top[kind, BASELINE].rate
        checks.append((f"Top rate over do-nothing's, {kind}", ratio, f"at least {share}", ratio >= share))
    for kind in _LEAST_SHARE:
        ratio = half[kind, PRODUCT].milliseconds(99) / half[kind, BASELINE].milliseconds(99)
        name = f"99th-percentile latency over do-nothing's, {kind}"
        checks.append((name, ratio, f"at most {_MOST_LATENCY}", ratio <= _MOST_LATENCY))
    ratio = max(burst.peak_megabytes[name] / burst.megabytes_before[name] for name in SERVICES)
    name = "Memory in a burst over that before it, worst service"
    checks.append((name, ratio, f"at most {_MOST_GROWTH}", ratio <= _MOST_GROWTH))
    rows = ([name, f"{ratio:.3f}", target, "yes" if met else "NO"] for name, ratio, target, met in checks)
    print_table(["Ratio", "Measured", "Target", "Met"], rows)


def print_costs(title: str, tallies: Tallies) -> None:
    print(f"{title}, with CPU time in µs a post:\n")
    names = list(next(iter(tallies.values())).cpu_seconds)
    rows = []
    for case, tally in tallies.items():
        seconds = [tally.cpu_seconds[name] for name in names]
        costs = (f"{part / tally.posts * 1e6:.1f}" for part in (*seconds, sum(seconds)))
        rows.append([*case, f"{tally.rate:,.0f}", *costs])
    print_table(["Posts", "Pipeline", "Posts/s", *map(str.capitalize, names), "All"], rows)


def print_latencies(tallies: Tallies) -> None:
    print("From a post's scheduled time until its result is read, in ms:\n")
    rows = (
        [*case, f"{tally.rate:,.0f}", *(f"{tally.milliseconds(rank):.1f}" for rank in (50, 90, 99, 99.9, 100))]
        for case, tally in tallies.items()
    )
    print_table(["Posts", "Pipeline", "Posts/s", "Median", "90th", "99th", "99.9th", "Worst"], rows)


def print_burst(burst: Burst, top_rate: float) -> None:
    print(
        f"A burst of {burst.posts:,} untagged posts came at {burst.rate:,.0f} a second, {burst.rate / top_rate:.1f}"
        f" times the top rate.\nIt left {burst.peak_lag:,} waiting in Kafka, and all were done after"
        f" {burst.seconds:.0f} s.\n"
    )
    rows = (
        [moment, *(f"{sizes[name]:.0f}" for name in SERVICES)]
        for moment, sizes in (("Before", burst.megabytes_before), ("Peak", burst.peak_megabytes))
    )
    print_table(["Resident MB", *map(str.capitalize, SERVICES)], rows)
