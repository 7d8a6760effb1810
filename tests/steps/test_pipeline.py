"""One declaration serves the stream and `suggest`, and the embedded runtime runs whatever it says."""

from dataclasses import replace

import pytest

from tagstream.errors import DamagedState
from tagstream.model.features import FEATURE_LIST
from tagstream_services.decider.step import Decider
from tagstream_services.pipeline import CANDIDATES, PIPELINE, POSTS, SUGGESTIONS, TOKENIZER
from tagstream_services.runtime.batches import PostBatch
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.runtime.steps import Service, Sink, Topic, Transform
from tagstream_services.sites.results import latest_result
from tests.steps.posts import MODEL, candidates_for, offered, post, process, random_posts, run


class Speller(Transform):
    def __call__(self, posts):
        return replace(posts, texts=[text.replace("expresso", "espresso") for text in posts.texts])


class Archiver(Sink):
    def __call__(self, batch, transaction):
        for result in batch.results:
            transaction.put(self.site, "archive", result.event.id, " ".join(offered(result)).encode())


SPELLED = Topic("spelled", PostBatch)
TOY_PIPELINE = replace(
    PIPELINE,
    services=(
        Service("speller", Speller, reads=POSTS, writes=SPELLED),
        *(replace(service, reads=SPELLED) if service == TOKENIZER else service for service in PIPELINE.services),
        Service("archiver", Archiver, reads=SUGGESTIONS),
    ),
)


def test_the_stream_and_a_request_get_identical_suggestions(runtime):
    list(runtime.replay("a", random_posts(0, 200)))
    runtime.suggester.refresh("a")
    texts = [event.text for event in random_posts(1, 20)]
    streamed = process(runtime, [post(i, text, None) for i, text in enumerate(texts)])
    assert any(result.suggestions for result in streamed)
    for result, asked in zip(streamed, runtime.suggester.suggest("a", texts), strict=True):
        in_stream, on_request = (
            [(s.tag, s.confidence, s.selected) for s in one] for one in (result.suggestions, asked)
        )
        assert in_stream == on_request


@pytest.mark.parametrize(("pipeline", "tags"), [(PIPELINE, []), (TOY_PIPELINE, ["coffee"])], ids=["real", "toy"])
def test_an_added_transform_runs_for_the_stream_and_for_requests(tmp_path, pipeline, tags):
    with Deployment(tmp_path).open(pipeline) as runtime:
        runtime.send(POSTS, [post(1, "espresso", ["coffee"])])
        runtime.send(POSTS, [post(2, "expresso", None)])
        assert offered(latest_result(runtime.store, "a", "2")) == tags
        assert runtime.suggester.suggest("a", ["expresso"])[0].tags == tags


def test_an_added_sink_gets_the_results_of_the_stream_alone(tmp_path):
    with Deployment(tmp_path).open(TOY_PIPELINE) as runtime:
        for post_id in 1, 2:
            runtime.send(POSTS, [post(post_id)])
        runtime.suggester.suggest("a", ["rye"])
        assert runtime.store.scan("a", "archive") == [("1", b""), ("2", b"bread")]


def test_the_decider_names_candidates_of_another_feature_list(runtime):
    process(runtime, [post(1)])
    (message,) = candidates_for(runtime.context, [post(2)]).to_messages()
    decider = Decider(runtime.context, MODEL)
    assert message.feature_list == FEATURE_LIST
    assert offered(run(decider, CANDIDATES.batch.from_messages([message])).results[0]) == ["bread"]
    message.feature_list, message.features = "0ther", message.features + b"\0"
    with pytest.raises(DamagedState, match=f"candidates: made for feature list '0ther', but .* '{FEATURE_LIST}'"):
        run(decider, CANDIDATES.batch.from_messages([message]))
