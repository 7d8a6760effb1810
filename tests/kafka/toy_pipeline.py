"""`tagstream run` on a pipeline that loads no model, and whose scorer misbehaves when a post's text says so."""

import os
import sys
import time
from dataclasses import replace

from tagstream.errors import InvalidPost
from tagstream.messages_pb2 import Candidates, Result
from tagstream_services import pipeline
from tagstream_services.cli import main
from tagstream_services.runtime.batches import CandidateBatch, ResultBatch
from tagstream_services.runtime.steps import Transform

WAITING = "waiting"  # a site's table: a scorer writes its pid there, and goes on once the key GO exists
GO = "go"
SYNCED = "synced"  # a site's table: the pids of the scorers that were synced after their wait


class ToyCandidates(CandidateBatch):
    def to_messages(self):
        tokens = self.tokens.to_messages()
        return [Candidates(tokens=one, features=bytes(2**20 * (one.event.text == "swollen"))) for one in tokens]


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
        return ToyCandidates(tokens, ())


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
