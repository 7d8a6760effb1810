"""The scorer's step: tokens in, candidates with their features out."""

from collections.abc import Iterator, Sequence

import numpy as np

from tagstream.messages_pb2 import Candidates, Tokens
from tagstream.model.model import SCORING_BATCH, Model
from tagstream.stores.base import Store
from tagstream.text.analyzer import Analyses
from tagstream.text.settings import check_text_settings
from tagstream.warm_up import compile_kernels
from tagstream_services.batches import site_by_site
from tagstream_services.documents import model_settings
from tagstream_services.models import serving, site_names, site_of
from tagstream_services.replica import Replicas


class Scorer:
    """Catches up with the store before each batch, so it lacks only what the learner has yet to write."""

    def __init__(self, store: Store, replicas: Replicas | None = None) -> None:
        self._store = store
        self._replicas = Replicas(store) if replicas is None else replicas

    def __call__(self, tokens: Sequence[Tokens]) -> list[Candidates]:
        return site_by_site(tokens, (message.model or message.event.site for message in tokens), self._score)

    def warm_up(self) -> None:
        """Do now what would otherwise hold up the first batch."""
        compile_kernels()
        for site in site_names(self._store):
            if settings := model_settings(self._store, model := serving(self._store, site)):
                self._replicas[model].catch_up(settings.language)

    def refresh(self) -> int:
        """Catch up while no batch comes. Returns how many writes were lacking."""
        return sum(replica.catch_up() for replica in list(self._replicas.values()))

    def _score(self, model: str, tokens: list[Tokens]) -> list[Candidates]:
        site_of(model)  # refuses a name that no model can have
        replica = self._replicas[model]
        replica.catch_up(check_text_settings(tokens[-1].settings).language)
        candidates: list[Candidates] = []
        tagged: set[str] = set()
        for start in range(0, len(tokens), SCORING_BATCH):
            with replica.lock:
                candidates += _candidates(replica.model, tokens[start : start + SCORING_BATCH], tagged)
        return candidates


def _candidates(model: Model, tokens: list[Tokens], tagged: set[str]) -> Iterator[Candidates]:
    """`tagged` gathers the posts whose tags have come by in this batch: no post is a test case twice."""
    tags, features, abstentions = model.score(Analyses([m.words for m in tokens], [m.terms for m in tokens]))
    names, sizes = model.tags.names[tags].tolist(), np.count_nonzero(tags, axis=1).tolist()
    hashes = model.tags.hashes[tags].astype("<u4")
    for post, (message, size) in enumerate(zip(tokens, sizes, strict=True)):
        event, candidates = message.event, Candidates()  # assigning fields is quicker than passing them
        candidates.tokens.CopyFrom(message)
        if not event.deleted:
            candidates.tags.extend(names[post][:size])
            candidates.features, candidates.hashes = features[post, :size].tobytes(), hashes[post, :size].tobytes()
            candidates.held_out = (post_id := event.id) not in model and post_id not in tagged
            if abstention := abstentions[post]:
                candidates.abstention = abstention
            if event.HasField("tags"):
                tagged.add(post_id)
        yield candidates
