"""Every metric that Tagstream exports. No label holds a tag or a post id."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import product

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class BatchHistogram(Histogram):
    def observe_times(self, amount: float, times: int) -> None:
        """Record `amount` that many times, at the cost of one call."""
        self._sum.inc(amount * times)
        self._buckets[bisect_left(self._upper_bounds, amount)].inc(times)


MESSAGES = Counter("tagstream_messages_total", "Messages handled, dead letters included.", ["service"])
DEAD_LETTERS = Counter("tagstream_dead_letters_total", "Messages set aside as dead letters.", ["service"])
ERRORS = Counter("tagstream_errors_total", "Attempts that failed on Kafka or Redis and are made again.", ["service"])
SITE_ERRORS = Counter(
    "tagstream_site_errors_total",
    "Attempts that failed on one site's damaged state or settings. They are made again every few seconds.",
    ["service", "site"],
)
BATCH_SECONDS = Histogram(
    "tagstream_batch_seconds", "Time from receiving a batch until its output is durable.", ["service"], buckets=_SECONDS
)
LATENCY_SECONDS = BatchHistogram(
    "tagstream_latency_seconds",
    "Time from an event's arrival until the service has finished with it. The decider's is the end-to-end latency.",
    ["service"],
    buckets=_SECONDS,
)
CONSUMER_LAG = Gauge("tagstream_consumer_lag_messages", "Messages waiting in this instance's partitions.", ["service"])
SCORER_BEHIND = Gauge(
    "tagstream_scorer_behind_writes", "Ledger writes that the scorer lacked when it last checked.", ["service"]
)
LOADED_SITES = Gauge("tagstream_loaded_sites", "Sites that this process has in memory.")
LOADING_SITES = Gauge("tagstream_loading_sites", "Sites whose model this process is loading, or waits to load.")
SITE_MEMORY = Gauge("tagstream_site_memory_bytes", "About what the loaded sites take. --site-memory is its budget.")
SITE_LOADS = Counter("tagstream_site_loads_total", "Sites loaded, on their first use or after an eviction.")
SITE_EVICTIONS = Counter(
    "tagstream_site_evictions_total", "Sites evicted: for memory, or dropped from the store.", ["reason"]
)
HTTP_REQUESTS = Counter("tagstream_http_requests_total", "Requests that the gateway answered.", ["route", "status"])
HTTP_SECONDS = Histogram("tagstream_http_request_seconds", "Time to answer a request.", ["route"], buckets=_SECONDS)
DELIVERIES = Counter(
    "tagstream_deliveries_total", "Requests to webhooks: delivered, to be retried, or finally failed.", ["outcome"]
)
OUTBOX = Gauge("tagstream_outbox_deliveries", "Deliveries that wait, for all sites. Every publisher reports the same.")
FAILED_DELIVERIES = Gauge("tagstream_failed_deliveries", "Deliveries that have finally failed and can be sent again.")
DISABLED_WEBHOOKS = Gauge("tagstream_disabled_webhooks", "Webhooks that have answered 410 Gone and are sent nothing.")

# By site, from each decider, or from the embedded server. All deciders report the same sizes: take their `max`.
MODEL_POSTS = Gauge("tagstream_model_posts", "Posts that the site has learned.", ["site"])
MODEL_TAGS = Gauge("tagstream_model_tags", "Tags that those posts use.", ["site"])

# Live quality. Each decider counts its own tests, so divide sums of rates:
# sum by (site) (rate(tagstream_first_right_total[1h])) / sum by (site) (rate(tagstream_tests_total[1h]))
TESTS = Counter("tagstream_tests_total", "Posts scored before their tags were learned.", ["site"])
FIRST_RIGHT = Counter(
    "tagstream_first_right_total", "Tests whose first suggestion people chose. Over tests: precision at 1.", ["site"]
)
RECALL = Counter(
    "tagstream_recall_total", "Each test's share of its tags that was suggested. Over tests: recall at 5.", ["site"]
)
ABSTENTIONS = Counter("tagstream_abstentions_total", "Tests that got no suggestion.", ["site"])
# `shown` is "true" if the post had come untagged before: the suggestions that it got then are the ones judged.
SELECTED = Counter("tagstream_selected_tags_total", "Selected suggestions, counted when tags came.", ["site", "shown"])
KEPT = Counter("tagstream_kept_tags_total", "Those selected suggestions that people chose.", ["site", "shown"])


def remove_sites(sites: Iterable[str]) -> None:
    """For sites that are dropped. An evicted one keeps its counters, or Prometheus would miss their next increase."""
    by_site = SITE_ERRORS, MODEL_POSTS, MODEL_TAGS, TESTS, FIRST_RIGHT, RECALL, ABSTENTIONS, SELECTED, KEPT
    for site, metric in product(sites, by_site):
        metric.remove_by_labels({"site": site})
