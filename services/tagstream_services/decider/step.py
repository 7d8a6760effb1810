"""The decider's step: candidates in, suggestions out. Every held-out post that has tags also trains it."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat

import numpy as np

from tagstream.decision.chosen import rescore_with_chosen
from tagstream.decision.classifier import CandidateFeatures, MetaClassifier, TrainingBatch
from tagstream.decision.format_1 import format_1_classifier
from tagstream.decision.policy import Policy
from tagstream.decision.ranking import PostContext, Ranked, rank
from tagstream.ledger import ModelId, Owner
from tagstream.messages_pb2 import Abstention, Event, Result
from tagstream.model.features import FEATURE_LIST
from tagstream.model.tables.arrays import NONE, Floats
from tagstream.stores.base import Store
from tagstream.suggestions import ABSTENTIONS, Suggestions, drop_body
from tagstream.tag_fields import all_tags
from tagstream.tags import tag_hash, tag_key
from tagstream.text.posts import shared_analyzer, summary_of
from tagstream.warm_up import compile_network
from tagstream_services.runtime.batches import CandidateBatch, ResultBatch
from tagstream_services.runtime.steps import Context, Transform
from tagstream_services.sites.policy import site_policy
from tagstream_services.sites.weights import (
    WEIGHTS,
    Revision,
    StoredWeights,
    WeightsRevisions,
    read_weights,
    write_weights,
)


class SharedWeights:
    """One model's meta-classifier, pooled with those of the other deciders through the store.

    Both `load` and `share` raise `DamagedState` for stored weights that cannot be used, and leave them alone.
    """

    def __init__(self, store: Store, model: ModelId, revisions: WeightsRevisions) -> None:
        self._store, self._model, self._revisions = store, model, revisions
        self._revision: Revision | None = None  # of the weights last read
        self.classifier, self._loaded = MetaClassifier(), StoredWeights()
        self._shared: Floats | None = None  # once this one trains: its state as last read or written

    def load(self) -> None:
        """Until this one trains, use the stored weights as they are. Other threads may be using `classifier`."""
        if self._shared is None and (revision := self._revisions.of(self._model.site)) is not self._revision:
            if (stored := read_weights(self._store, self._model)) != self._loaded:
                self.classifier, self._loaded = stored.classifier(self._model.site), stored
            self._revision = revision

    def learn(self, batch: TrainingBatch) -> None:
        if self._shared is None:
            self._shared = self.classifier.state.copy()
        self.classifier.learn(batch)

    def share(self) -> None:
        """Add what was learned here to what the others have stored, and go on from the sum."""
        if (shared := self._shared) is None:
            return
        mine, revision = self.classifier.state, self._revisions.of(self._model.site)
        if revision is self._revision and np.array_equal(mine, shared):
            return
        while True:
            stored = read_weights(self._store, self._model)
            pooled = theirs = shared if stored.content is None else stored.classifier(self._model.site).state
            if np.array_equal(mine, shared):
                break
            pooled = mine if np.array_equal(theirs, shared) else theirs + (mine - shared)
            new = StoredWeights(MetaClassifier.serialize(pooled), FEATURE_LIST)
            if write_weights(self._store, self._model, new, expected=stored):
                break
        self.classifier.set_state(pooled)
        self._shared, self._revision = pooled.copy(), revision


class Decider(Transform[CandidateBatch, ResultBatch]):
    """Chosen tags and reasons, which only suggest requests have, also need the model that the scorer has loaded."""

    follows = (WEIGHTS,)
    memory = 600_000  # the weights in use, as stored and as last shared, and the optimiser's state

    def __init__(self, context: Context, owner: Owner) -> None:
        super().__init__(context, owner)
        self._weights, self._policy = SharedWeights(self.store, self.model, context.weights_revisions), Policy()

    @classmethod
    def warm_up(cls, context: Context) -> None:
        compile_network()

    def refresh(self) -> None:
        self._policy = site_policy(self.store, self.site)
        self._weights.load()

    def sync(self) -> None:
        self._weights.share()

    def __call__(self, candidates: CandidateBatch) -> ResultBatch:
        posts, columns, classifier = candidates.tokens.posts, candidates.columns, self._weights.classifier
        if is_earlier := columns.feature_list != FEATURE_LIST:
            classifier = format_1_classifier()
        language, policy = candidates.tokens.settings.language, self._policy
        features = CandidateFeatures(columns.features, columns.hashes, columns.tags.astype(np.bool_))
        ranked = self._rank(candidates, classifier.confidences(features), classifier.threshold(policy.miss_cost))
        if not posts.events:
            reasons = self._reasons(candidates, ranked) if posts.explain else [None] * len(posts.texts)
            abstentions = map(ABSTENTIONS.get, columns.abstentions)
            return ResultBatch(posts.owner, (), list(map(Suggestions, *ranked, reasons, abstentions)))
        outputs = posts.events, ranked.tags, ranked.confidences, ranked.selected, columns.held_out, columns.abstentions
        results = list(map(_result, *outputs, repeat(policy), repeat(language)))
        if not is_earlier and (training := _training_batch(posts.events, columns.held_out, features, policy, language)):
            self._weights.learn(training)
        return ResultBatch(posts.owner, results)

    def _rank(self, candidates: CandidateBatch, confidences: Floats, threshold: float) -> Ranked:
        """A post of the stream has no chosen tags: its own would make the test of its suggestions unfair."""
        posts, names, tags = candidates.tokens.posts, candidates.columns.names, candidates.columns.tags
        events = posts.events
        rejected = posts.rejected or [
            one.rejected_tags.names if one.HasField("rejected_tags") else () for one in events
        ]
        chosen, categories, contexts = posts.chosen or (), posts.categories, list[PostContext]()
        if any(chosen) or any(rejected) or (self._policy.categories and any(categories)):
            empty = [""] * len(posts.texts)
            contexts = list(map(PostContext, chosen or empty, rejected or empty, categories or empty))
        if not any(chosen):
            return rank(names, tags, confidences, posts.limit, self._policy, threshold, contexts)
        replica = self.context.replicas[self.model]
        with replica.lock:
            model = replica.model
            if names is not model.tags.names:  # the model has changed since it scored these posts
                tags = np.vectorize(model.tags.find, [tags.dtype])(names[tags])
                confidences = confidences * (tags != NONE)
            numbers = [map(model.tags.find, context.chosen) for context in contexts]
            tags, confidences = rescore_with_chosen(model, tags, confidences, numbers)
            return rank(model.tags.names, tags, confidences, posts.limit, self._policy, threshold, contexts)

    def _reasons(self, candidates: CandidateBatch, ranked: Ranked) -> list[list[list[str]] | None]:
        """By post and tag."""
        tokens, replica = candidates.tokens, self.context.replicas[self.model]
        analyzer = shared_analyzer(tokens.settings.SerializeToString())
        texts = list(map(analyzer.typed_words, map(summary_of, tokens.posts.texts, tokens.posts.bodies or repeat(""))))
        with replica.lock:
            return [
                replica.model.explain(text, tags) if tags else None
                for text, tags in zip(texts, ranked.tags, strict=True)
            ]


def _result(
    event: Event, tags: list[str], confidences: list[float], selected: list[bool], held_out: bool,
    abstention: Abstention, policy: Policy, language: str,
) -> Result:  # fmt: skip
    has_tags = event.HasField("tags") or event.HasField("machine_tags")
    present = set(map(tag_key, _resolved(all_tags(event), policy), repeat(language))) if has_tags else ()
    result = Result()  # assigning fields is quicker than passing them
    result.event.CopyFrom(event)
    if event.body:
        drop_body(result.event)
    result.held_out, result.language = held_out, language
    if abstention:
        result.abstention = abstention
    add = result.suggestions.add
    for tag, confidence, is_selected in zip(tags, confidences, selected, strict=True):
        suggestion = add()
        suggestion.tag, suggestion.confidence = tag, confidence
        if is_selected:
            suggestion.selected = True
        if present and tag_key(tag, language) in present:
            suggestion.present = True
    return result


def _resolved(tags: list[str], policy: Policy) -> Iterable[str]:
    return map(policy.resolved, tags) if policy.aliases else tags


def _training_batch(
    events: Sequence[Event], held_out: Sequence[bool], candidates: CandidateFeatures, policy: Policy, language: str
) -> TrainingBatch | None:
    """The held-out posts that have both tags and candidates."""
    true_hashes = {
        post: set(map(tag_hash, _resolved(events[post].tags.names[:], policy), repeat(language)))
        for post in np.flatnonzero(candidates.present[:, 0] & held_out).tolist()
        if events[post].HasField("tags")
    }
    if not true_hashes:
        return None
    posts = np.array(list(true_hashes))
    features, hashes, present = (column[posts] for column in candidates)
    sizes = np.array(list(map(len, true_hashes.values())), np.int32)
    owners, true = np.repeat(np.arange(len(sizes)), sizes), np.fromiter(chain(*true_hashes.values()), np.uint32)
    found, ranks = np.nonzero(hashes[owners] == true[:, None])
    labels = np.zeros_like(present)
    labels[owners[found], ranks] = True
    return TrainingBatch(features, hashes, present, labels & present, sizes)
