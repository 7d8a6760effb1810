"""How suggestions fared against the tags that people chose."""

from collections import defaultdict
from collections.abc import Sequence

from tagstream.evaluation.scorecard import TOP_K, true_tag_keys
from tagstream.ledger import supersedes
from tagstream.messages_pb2 import Result
from tagstream.stores.base import Store
from tagstream.tags import tag_key
from tagstream_services import metrics
from tagstream_services.live.tallies import Counts, counts
from tagstream_services.publisher.results import RESULTS

_COUNTERS = {
    "tests": metrics.TESTS,
    "first_right": metrics.FIRST_RIGHT,
    "recall": metrics.RECALL,
    "abstained": metrics.ABSTENTIONS,
}


class Quality:
    """Of some of one site's results. A post counts when its first tags come, which is before they are learned.

    If it had come untagged, the site was given suggestions then, and the model may have changed its mind since. Those
    are the ones that people kept or dropped, and they count in `shown`. For any other post, `overall` counts what
    would have been kept.
    """

    def __init__(self, store: Store, site: str, results: Sequence[Result]) -> None:
        self._site = site
        self.overall, self.shown = counts(), counts()
        self.by_tag: defaultdict[str, Counts] = defaultdict(counts)
        judged = [result for result in results if result.held_out and result.event.HasField("tags")]
        earlier = _given_before(store, site, judged)
        for result in judged:
            true, given = true_tag_keys(result), earlier.get(result.event.id)
            self._review(given or result, true, self.shown if given else self.overall)
            if true:
                self._test(result, true)

    def export(self) -> None:
        for name, counter in _COUNTERS.items():
            counter.labels(self._site).inc(self.overall[name])
        for label, tally in ("true", self.shown), ("false", self.overall):
            metrics.SELECTED.labels(self._site, label).inc(tally["selected"])
            metrics.KEPT.labels(self._site, label).inc(tally["kept"])

    def _review(self, result: Result, true: set[str], tally: Counts) -> None:
        for suggestion in result.suggestions:
            if suggestion.selected:
                of_tag = self.by_tag[key := tag_key(suggestion.tag)]
                tally["selected"] += 1
                tally["kept"] += key in true
                of_tag["selected"] += 1
                of_tag["kept"] += key in true
                of_tag["posts"] += key not in true  # the others are counted as tests

    def _test(self, result: Result, true: set[str]) -> None:
        ranked, tally = [tag_key(suggestion.tag) for suggestion in result.suggestions[:TOP_K]], self.overall
        tally["tests"] += 1
        tally["abstained"] += not ranked
        tally["first_right"] += bool(ranked) and ranked[0] in true
        tally["recall"] += len(true.intersection(ranked)) / len(true)
        for key in true:
            of_tag = self.by_tag[key]
            of_tag["posts"] += 1
            of_tag["chosen"] += 1
            of_tag["found"] += key in ranked


def _given_before(store: Store, site: str, results: Sequence[Result]) -> dict[str, Result]:
    """By post id, what the publisher holds from an earlier event. Nobody was shown the results of a replay."""
    events = [event for result in results if not (event := result.event).replay]
    if not events:
        return {}
    given = {}
    for event, stored in zip(events, store.get(site, RESULTS, [event.id for event in events]), strict=True):
        old = Result.FromString(stored or b"")
        if old.held_out and supersedes(event, old.event) and event.arrival != old.event.arrival:
            given[event.id] = old
    return given
