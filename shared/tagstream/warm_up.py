"""Compiling the kernels, or loading them from their cache, before they are needed."""

import logging
from functools import cache

import numpy as np
from numba.core import event

from tagstream.decision.classifier import NETWORK, shipped
from tagstream.decision.network import forward, gradient
from tagstream.messages_pb2 import Entry, Tags
from tagstream.model.features import FEATURES
from tagstream.model.model import Model
from tagstream.model.reasons import reasons
from tagstream.model.scoring import Scoring
from tagstream.text.analyzer import Analyses


class _Notice(event.Listener):
    """Says why there is a wait, if there is one."""

    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            logging.getLogger(__name__).warning("Compiling for this machine. It is done once, in about half a minute.")

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def compile_kernels() -> None:
    model, terms = Model("en"), " ".join(f"word{number}" for number in range(20))
    with event.install_listener("numba:compile", _Notice()):
        for _ in range(2):  # the second time it is an edit
            model.apply([Entry(id="post", terms=terms, tags=Tags(names=["tag"]))])
        Scoring(model)(Analyses([terms], [terms]))
        reasons(model, ["word1"], Analyses(["word1"], ["word1"]), [[1]])
        compile_network()


def compile_network() -> None:
    """All that a decider needs."""
    layers = NETWORK.layers(shipped("decider"))
    done = forward(layers, np.zeros((1, 2, len(FEATURES)), np.uint8))
    gradient(layers, done, done.logits)


if __name__ == "__main__":
    compile_kernels()
