from prometheus_client import Histogram

from tagstream_services.monitoring.metrics import BatchHistogram


def test_observing_many_times_at_once_counts_as_one_by_one():
    at_once, one_by_one = (kind("seconds", "", buckets=(1, 2), registry=None) for kind in (BatchHistogram, Histogram))
    for times, amount in enumerate((0, 1, 1.5, 2, 7), 1):
        at_once.observe_times(amount, times)
        for _ in range(times):
            one_by_one.observe(amount)
    ours, theirs = ([s for s in h.collect()[0].samples if s.name != "seconds_created"] for h in (at_once, one_by_one))
    assert ours == theirs
