"""Compiling the kernels, or loading them from their cache, before they are needed."""

import logging
from functools import cache

import numpy as np
from numba.core import event

from tagstream.decision.chosen import describe
from tagstream.decision.classifier import NETWORK, CandidateFeatures, MetaClassifier
from tagstream.decision.network import forward, gradient
from tagstream.decision.policy import Policy
from tagstream.decision.ranking import rank
from tagstream.messages_pb2 import Entry, Tags
from tagstream.model.features import FEATURES
from tagstream.model.model import Model
from tagstream.model.tables.arrays import Lists
from tagstream.model.tables.kernel_cache import warned_of_no_cache
from tagstream.replaced import replaced_record
from tagstream.text.posts import AnalyzedPosts
from tagstream.text.typed_words import TypedWord


class _CompileWarning(event.Listener):
    """Logs one warning if a kernel is not in the cache and has to be compiled, unless the cache has logged its own."""

    logged = False

    def on_start(self, _: event.Event) -> None:
        if not (self.logged or warned_of_no_cache()):
            self.logged = True
            logging.getLogger(__name__).warning("Compiling for this machine. It is done once, in about a minute.")

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def compile_kernels() -> None:
    """Learn, edit, score and explain one post, which calls the kernels of every source of evidence."""
    model, terms = Model("en"), " ".join(f"word{number}" for number in range(100))  # enough to grow a table
    with event.install_listener("numba:compile", _CompileWarning()):
        model.learn([entry := Entry(id="post", terms=terms, body_terms=terms, tags=Tags(names=["tag"]))])
        model.unlearn([replaced_record(entry)])
        model.learn([entry])
        tags = model.score(AnalyzedPosts([terms], [terms], [terms], ["category"], [b""])).tags
        describe(model, tags, np.zeros(tags.shape, np.float32), Lists.of([[1]]))
        model.explain([TypedWord("word1", "word1", False, ("word1", "word1", "", ""))], ["tag"])
        compile_network()


def compile_network() -> None:
    """Compile only the kernels that a decider needs."""
    weights = np.zeros(NETWORK.size, np.float32)  # not the shipped ones: `make weights` runs this first
    features, hashes = np.zeros((1, 2, len(FEATURES)), np.uint8), np.zeros((1, 2), np.uint32)
    confidences = MetaClassifier(weights).confidences(CandidateFeatures(features, hashes, hashes == 0))
    rank(np.array([""], object), hashes, confidences, 1, Policy(), 0.5)
    activations = forward(layers := NETWORK.layers(weights), features)
    gradient(layers, activations, activations.logits)
