"""The checks that every source of evidence must pass. A source gets them by being listed in SOURCES."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tagstream import messages_pb2 as messages
from tagstream.messages_pb2 import Entry
from tagstream.model.evidence import SOURCES
from tagstream.model.evidence.base import WIDTH
from tagstream.model.evidence.terms import Terms, query_for
from tagstream.model.features import FEATURES
from tests.model.plain import from_python, post_texts, tables_of
from tests.model.posts import ANALYZER, Content, RandomSite, analyze, candidates, described, entry, model_of
from tests.model.toy_source import WordCount

WITH_TOY = [*SOURCES, WordCount]
ODD_TEXTS = ["", "?!", "zxqv", "the", "waax " * 300, Content("", "waax"), Content("", "", "new", bytes(8))]
every_source = pytest.mark.parametrize("kind", WITH_TOY)


class History:
    """A model that has been through many edits and deletions, and one built from the resulting ledger."""

    def __init__(self, seed):
        site, self.model = RandomSite(seed), model_of([], WITH_TOY)
        for _ in range(40):
            posts = [site.random.randrange(700) for _ in range(site.random.randint(1, 80))]
            batch = [Entry(id=str(post)) if site.random.random() < 0.3 else site.entry(post) for post in posts]
            self.model.apply(batch)
            self.model.score(analyze([site.text()]))  # so that a stale derived value would show
        self.model.refresh(refit=True)
        self.rebuilt = model_of(self.model.ledger.values(), WITH_TOY)
        self.texts = [*(site.content() for _ in range(100)), *ODD_TEXTS]


@pytest.fixture(scope="module", params=range(5))
def history(request):
    return History(request.param)


def values(model, kind, texts):
    """By feature, text and candidate, with zero for padding."""
    tags, found = described(model, kind, texts)
    return np.array(list(found.values())) * (tags != 0)


def test_any_history_scores_exactly_like_a_fresh_build_of_its_ledger(history):
    found = candidates(history.model, history.texts)
    assert history.model.unlearned > 100
    assert sum(len(post) == WIDTH for post in found) > 50
    assert found == candidates(history.rebuilt, history.texts)


@every_source
def test_unlearning_is_exact(kind, history):
    assert np.array_equal(values(history.model, kind, history.texts), values(history.rebuilt, kind, history.texts))


@every_source
def test_features_have_distinct_names_and_units(kind):
    others = {name for other in WITH_TOY if other is not kind for name in other.features}
    assert kind.features
    for name, unit in kind.features.items():
        assert re.fullmatch(r"[a-z_]+\.[a-z0-9_]+", name)
        assert name not in others
        assert 0 < unit < np.inf


@every_source
def test_every_feature_is_filled(kind, history):
    for model in history.model, model_of([], WITH_TOY):
        found = np.array(list(described(model, kind, history.texts)[1].values()))
        assert np.isfinite(found).all()
        assert (found >= 0).all()


@every_source
def test_a_text_is_described_alike_in_any_batch(kind, history):
    singly = [values(history.model, kind, [text]) for text in history.texts[-20:]]
    assert np.array_equal(np.concatenate(singly, axis=1), values(history.model, kind, history.texts)[:, -20:])
    assert values(history.model, kind, []).size == 0


@every_source
def test_votes_are_positive_and_for_tags_in_use(kind, history):
    model = history.model
    tables = dict(zip(model.sources, tables_of(model)[0], strict=True))
    query = query_for(tables[Terms], post_texts(analyze(history.texts)))
    for starts, tags, weights in from_python(kind.look_up)(tables[kind], query)[1]:
        assert (starts.dtype, tags.dtype, weights.dtype) == (np.int64, np.int32, np.float32)
        assert (len(starts), starts[0], starts[-1]) == (len(history.texts) + 1, 0, len(tags))
        assert (weights > 0).all()
        assert model.tag_counts()[tags].all()


def test_an_added_source_learns_proposes_describes_and_explains():
    entries = [
        entry(1, "rye bread loaf", ["baking"]),
        entry(2, "oak cask smell", ["whisky"]),
        entry(3, "oak", ["trees"]),
    ]
    plain, model = model_of(entries), model_of(entries, [Terms, WordCount])
    assert plain.score(analyze(["three unheard words"])).abstentions == [messages.ABSTENTION_UNKNOWN_WORDS]
    found = dict(candidates(model, ["three unheard words"])[0])
    assert {tag: row[len(Terms.features) :] for tag, row in found.items()} == {"baking": [16], "whisky": [16]}
    assert model.explain(ANALYZER.typed_words("three unheard words"), ["baking"]) == [["words"]]
    model.apply([Entry(id="2")])
    assert list(dict(candidates(model, ["three unheard words"])[0])) == ["baking"]


def test_the_compiled_calls_of_all_sources_give_what_the_plain_loops_do(history):
    compiled, plain = (model_of(history.model.ledger.values(), sources) for sources in (None, SOURCES))
    assert candidates(compiled, history.texts) == candidates(plain, history.texts)
    words, tags = ANALYZER.typed_words("The waax and wabx of wacx"), compiled.tags.names[1:20].tolist()
    assert any(reasons := compiled.explain(words, tags))
    assert reasons == plain.explain(words, tags)


def printed_by(program):
    line = [sys.executable, "-c", program]
    done = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


_USE_AFTER_WARM_UP = """
import sys
from tagstream import warm_up
from tests.model.posts import ANALYZER, RandomSite, analyze, model_of

def loaded():
    modules = [vars(module) for name, module in sys.modules.items() if name.startswith("tagstream.")]
    return sum(len(getattr(value, "signatures", ())) for module in modules for value in module.values())

warm_up.compile_kernels()
kernels, site = loaded(), RandomSite(0)
model = model_of(map(site.entry, range(500)))
model.apply(map(site.entry, range(100)))
model.apply(map(site.entry, range(400)))
model.apply(map(site.entry, range(100)))
model.explain(ANALYZER.typed_words(site.text()), site.tags[:2])
model.tag_counts(10)
model.score(analyze([site.content() for _ in range(9)]))
print(loaded() - kernels)
"""

_LIST_THE_TOY = """
from tagstream.model.evidence import SOURCES
from tests.model.toy_source import WordCount
SOURCES.append(WordCount)

from tagstream.decision.classifier import MetaClassifier
from tagstream.errors import DamagedState
from tagstream.model.features import FEATURES
from tests.model.posts import PlainModel, analyze

print(list(FEATURES)[-1], PlainModel("en").score(analyze(["rye"])).features.shape[2])
try:
    MetaClassifier()
except DamagedState as error:
    print(error)
"""


def test_the_warm_up_has_every_kernel_of_the_model():
    assert printed_by(_USE_AFTER_WARM_UP) == ["0"]


def test_listing_a_source_is_all_that_it_takes():
    """It is in the feature list and in each model, and new weights are asked for."""
    features, error = printed_by(_LIST_THE_TOY)
    assert features == f"word_count.posts {len(FEATURES) + 1}"
    assert "make weights" in error
