"""Posts of site "a", and ways to pass them through the steps."""

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Event, Tags
from tagstream_services.runtime.batches import PostBatch
from tagstream_services.scorer.step import Scorer
from tagstream_services.tokenizer.step import Tokenizer
from tests.model.posts import RandomSite

MODEL = ModelId("a")


def post(post_id, text="rye bread", tags=("bread",), site="a", **fields):
    return Event(site=site, id=str(post_id), text=text, tags=None if tags is None else Tags(names=tags), **fields)


def random_posts(seed, count):
    site = RandomSite(seed, tags=10)
    return [post(f"{seed}-{i}", site.text(), site.entry(i).tags.names) for i in range(count)]


def offered(result):
    return [suggestion.tag for suggestion in result.suggestions]


def process(runtime, events):
    return runtime.process(PostBatch.from_messages(events))


def run(step, batch):
    step.refresh()
    return step(batch)


def candidates_for(context, events):
    return run(Scorer(context, MODEL), run(Tokenizer(context, "a"), PostBatch.from_messages(events)))
