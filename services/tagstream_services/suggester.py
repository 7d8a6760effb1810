"""Suggestions on request, from this process's memory. The scorer's and decider's work, with nothing learned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tagstream.decision.chosen import rescore_with_chosen
from tagstream.decision.classifier import CandidateBatch, MetaClassifier
from tagstream.decision.policy import Policy
from tagstream.decision.ranking import DEFAULT_LIMIT, rank
from tagstream.errors import InvalidInput
from tagstream.events import MAX_TAGS, MAX_TEXT_LENGTH, check_site
from tagstream.messages_pb2 import TextSettings
from tagstream.model.model import SCORING_BATCH, Model
from tagstream.model.tables.arrays import NONE
from tagstream.stores.base import Store
from tagstream.suggestions import ABSTENTIONS, Suggestions
from tagstream.tags import tag_key
from tagstream.text.analyzer import Analyzer, shared_analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.documents import POLICY, TEXT, WEIGHTS
from tagstream_services.models import serving
from tagstream_services.replica import Replica, Replicas

MAX_LIMIT = 100


@dataclass(frozen=True)
class _View:
    """All that is needed to answer for a site."""

    model: str
    replica: Replica
    documents: tuple[bytes | None, ...]
    analyzer: Analyzer
    classifier: MetaClassifier
    policy: Policy
    threshold: float


class Suggester:
    """Safe across threads. Only `refresh` reads the store, so `suggest` goes on while that is away."""

    def __init__(self, store: Store, replicas: Replicas | None = None) -> None:
        self._store = store
        self._replicas = Replicas(store) if replicas is None else replicas
        self._views: dict[str, _View] = {}

    def refresh(self, site: str, model: str | None = None) -> int:
        """Load the site, or catch up with it. Returns how many writes to its ledger were lacking.

        After a switch of models, the old one answers until the new one is loaded. `model` overrides the site's choice.
        """
        model, read = model or serving(self._store, check_site(site)), self._store.read
        text, policy, weights = documents = read(model, TEXT), read(site, POLICY), read(model, WEIGHTS)
        settings = TextSettings.FromString(text) if text else DEFAULT_TEXT_SETTINGS
        replica, old = self._replicas[model], self._views.get(site)
        behind = replica.catch_up(settings.language)
        if old is None or old.replica is not replica or old.documents != documents:
            analyzer = shared_analyzer(settings.SerializeToString())
            classifier, rules = MetaClassifier.from_bytes(weights), Policy.from_bytes(policy)
            threshold = classifier.threshold(rules.miss_cost)
            self._views[site] = _View(model, replica, documents, analyzer, classifier, rules, threshold)
        if old and old.model != model:
            self._replicas.pop(old.model, None)
        return behind

    def suggest(
        self,
        site: str,
        texts: Sequence[str],
        chosen: Sequence[Sequence[str]] | None = None,
        *,
        limit: int = DEFAULT_LIMIT,
        explain: bool = False,
    ) -> list[Suggestions]:
        """`chosen` holds, for each text, the tags that it already has. The site must have been refreshed."""
        if not 1 <= limit <= MAX_LIMIT:
            raise InvalidInput(f"the limit must be from 1 to {MAX_LIMIT}")
        if (length := max(map(len, texts), default=0)) > MAX_TEXT_LENGTH:
            raise InvalidInput(f"text has {length} characters; the limit is {MAX_TEXT_LENGTH}")
        if chosen and (most := max(map(len, chosen))) > MAX_TAGS:
            raise InvalidInput(f"tags has {most} items; the limit is {MAX_TAGS}")
        view, answers = self._views[site], list[Suggestions]()
        for start in range(0, len(texts), SCORING_BATCH):
            part = slice(start, start + SCORING_BATCH)
            with view.replica.lock:
                answers += _suggest(view, texts[part], chosen[part] if chosen else [], limit, explain)
        return answers


def _suggest(
    view: _View, texts: Sequence[str], chosen: Sequence[Sequence[str]], limit: int, explain: bool
) -> Iterator[Suggestions]:
    model = view.replica.model
    tags, features, abstentions = model.score(view.analyzer(texts))
    confidences = view.classifier.confidences(CandidateBatch(features, model.tags.hashes[tags], tags != NONE))
    if any(chosen):
        tags, confidences = rescore_with_chosen(model, tags, confidences, chosen)
    ranked = rank(model.tags.names, tags, confidences, limit, view.policy, chosen if any(chosen) else None)
    for text, names, chances, abstention in zip(texts, *ranked, abstentions, strict=True):
        why = _reasons(view, model, text, names) if explain and names else None
        yield Suggestions(names, chances, view.threshold, why, ABSTENTIONS[abstention])


def _reasons(view: _View, model: Model, text: str, names: list[str]) -> list[list[str]]:
    """A tag that stands in for its aliases has their reasons too."""
    groups = [[name, *view.policy.aliases_by_target.get(tag_key(name), ())] for name in names]
    return model.explain(text, view.analyzer, groups)
