"""A loading site's records wait on their topic, and those of other sites in the same partitions go on."""

import sys
from collections import defaultdict

import pytest

from tagstream.errors import Unavailable
from tagstream_services.pipeline import SCORER
from tests.kafka.pipeline import Pipeline, eventually, fresh_settings, post
from tests.many_sites import slow_scorer

pytestmark = pytest.mark.whole_stack


@pytest.fixture(scope="module")
def pipeline(kafka, tmp_path_factory):
    program = sys.executable, "-P", slow_scorer.__file__
    with Pipeline(tmp_path_factory.mktemp("loading"), fresh_settings(kafka), program) as running:
        running.start("tokenizer", "scorer", "decider")
        yield running


def set_loading(pipeline, sites, loading):
    pipeline.store.write(records={(site, slow_scorer.LOADING): {"still": b"" if loading else None} for site in sites})


def versions(pipeline, site):
    """By post, in the order of their results."""
    found = defaultdict(list)
    for result in pipeline.results(site):
        found[result.event.id].append(result.event.version)
    return found


def test_a_load_survives_a_rebalance_and_a_kill_and_stalls_no_other_site(pipeline):
    def send_edits(version):
        pipeline.send(
            [post(number, site=site, version=version) for number in range(200) for site in ("large", "small")]
        )
        eventually(lambda: sum(version in seen for seen in versions(pipeline, "small").values()) == 200)

    def is_held_in_every_partition():
        return [position.loading for position in pipeline.cluster.committed(SCORER).values()] == [{"large"}] * 2

    set_loading(pipeline, ["large"], True)
    send_edits(1)
    eventually(is_held_in_every_partition)
    first = pipeline["scorer"]
    eventually(lambda: first.metric("tagstream_loading_sites") == 1)
    assert (first.get("/healthz")[0], first.metric("tagstream_site_errors_total")) == (200, 0)
    progress = pipeline.cluster.progress()["scorer"]
    assert (progress.held_sites, progress.waiting >= 200) == (frozenset(), True), "it is lag, and no trouble"
    with pytest.raises(Unavailable, match="scorer"):
        pipeline.cluster.wait_until_handled(0.2)

    (second,) = pipeline.start("scorer")
    eventually(lambda: second.metric("tagstream_loading_sites") == 1)
    send_edits(2)
    first.stop()
    assert first.process.returncode == 0, "a load does not delay a stop"
    send_edits(3)
    second.kill()
    second.start()
    send_edits(4)
    assert not versions(pipeline, "large")
    set_loading(pipeline, ["large"], False)
    send_edits(5)
    eventually(lambda: not pipeline.cluster.progress()["scorer"].waiting)
    eventually(lambda: not pipeline.cluster.progress()["decider"].waiting)
    assert versions(pipeline, "large") == {str(number): [1, 2, 3, 4, 5] for number in range(200)}


def test_more_loading_sites_than_a_commit_can_list_only_wait(pipeline):
    (scorer,) = [one for one in pipeline.instances if one.name == "scorer" and one.running]
    sites = [f"{number:064d}" for number in range(70)]
    set_loading(pipeline, sites, True)
    pipeline.write("posts", *(post(1, site=site).SerializeToString() for site in sites))
    eventually(lambda: "a commit cannot list that many" in scorer.get("/healthz")[1])
    set_loading(pipeline, sites, False)
    eventually(lambda: len(pipeline.results(sites[-1])) == 1)
    eventually(lambda: not any(pipeline.cluster.progress()[name].waiting for name in ("scorer", "decider")))
    answered = [record.key.partition(b"/")[0].decode() for record in pipeline.records("suggestions")]
    assert sorted(site for site in answered if site in sites) == sites
