"""`tagstream run` on a pipeline that loads no model, and whose scorer misbehaves when a post's text says so."""

import os
import sys
import time
from dataclasses import replace

import numpy as np

from tagstream.errors import InvalidPost
from tagstream.messages_pb2 import Result
from tagstream.model.evidence.base import WIDTH
from tagstream.model.features import FEATURES
from tagstream_services import pipeline
from tagstream_services.cli import main
from tagstream_services.runtime.batches import CandidateBatch, CandidateColumns, ResultBatch
from tagstream_services.runtime.steps import Transform

WAITING = "waiting"  # a site's table: a scorer writes its pid there, and goes on once the key GO exists
GO = "go"
SYNCED = "synced"  # a site's table: the pids of the scorers that were synced after their wait


def toy_candidates(tokens):
    """None, except that the post "swollen" gets one whose name is too long for any record."""
    size, tags = len(tokens.posts.texts), np.zeros((len(tokens.posts.texts), WIDTH), np.int32)
    tags[:, 0] = [text == "swollen" for text in tokens.posts.texts]
    names, features = np.array(["", "x" * 2**20], object), np.zeros((*tags.shape, len(FEATURES)), np.uint8)
    columns = CandidateColumns(names, tags, tags.astype(np.uint32), features, [0] * size, [False] * size)
    return CandidateBatch(tokens, columns)


class ToyScorer(Transform):
    _waited = False

    def refresh(self):
        self.store.sites()

    def sync(self):
        if self._waited:
            self.store.write(records={(self.site, SYNCED): {str(os.getpid()): b""}})

    def __call__(self, tokens):
        texts = tokens.posts.texts
        if "poison" in texts:
            raise InvalidPost("cannot be scored")
        if "a secret bug" in texts:
            raise KeyError(texts)
        if "wait" in texts:
            self.store.write(records={(self.site, WAITING): {str(os.getpid()): b""}})
            while self.store.get(self.site, WAITING, [GO]) == [None]:
                time.sleep(0.02)
            self._waited = True
        return toy_candidates(tokens)


class ToyDecider(Transform):
    def __call__(self, candidates):
        return ResultBatch(candidates.site, [Result(event=event) for event in candidates.subjects()])


TOY_PIPELINE = replace(
    pipeline.PIPELINE,
    services=(
        pipeline.TOKENIZER,
        replace(pipeline.SCORER, step=ToyScorer),
        replace(pipeline.DECIDER, step=ToyDecider),
        pipeline.LEARNER,
    ),
)

if __name__ == "__main__":
    pipeline.PIPELINE = TOY_PIPELINE
    sys.argv.insert(1, "run")
    main()
