"""Compiling the kernels, or loading them from their cache, before they are needed."""

from functools import cache

from tagstream.messages_pb2 import Entry, Tags
from tagstream.model.model import Model
from tagstream.model.reasons import reasons
from tagstream.model.scoring import Scoring
from tagstream.text.analyzer import Analysis


@cache
def compile_kernels() -> None:
    """Takes about half a minute once after an install, and a fraction of a second from then on."""
    model, terms = Model("en"), " ".join(f"word{number}" for number in range(20))
    for _ in range(2):  # the second time it is an edit
        model.apply([Entry(id="post", terms=terms, tags=Tags(names=["tag"]))])
    Scoring(model)([terms], [terms])
    reasons(model, ["word1"], [Analysis("word1", "word1")], [[1]])


if __name__ == "__main__":
    compile_kernels()
