"""Auditing a site: one pass over its posts finds doubtful and missing tags, and tags to merge. It writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from tagstream.curation.audit import Auditor, Finding, worst_first
from tagstream.curation.held_out import held_out_posts
from tagstream.curation.merges import MergeProposer, Proposal
from tagstream.ledger import ModelId, has_terms
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Store
from tagstream.stores.ledger_follower import PAGE, LedgerFollower
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream.warm_up import compile_kernels
from tagstream_services.sites.model_copy import empty_model
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.policy import site_policy
from tagstream_services.sites.settings import text_settings
from tagstream_services.sites.weights import read_weights

Progress = Callable[[int, int], None]  # the posts that are judged, and all posts


@dataclass(frozen=True)
class Audit:
    posts: int
    findings: list[Finding]  # worst first
    proposals: list[Proposal]


def audit_site(store: Store, site: str, progress: Progress = lambda done, posts: None) -> Audit:
    """It uses a model of its own, so the site goes on as usual. An error that `progress` raises ends it."""
    compile_kernels()
    serving, policy = serving_model(store, site), site_policy(store, site)
    model = empty_model((text_settings(store, serving) or DEFAULT_TEXT_SETTINGS).language, policy)
    entries = _stored_posts(store, serving)
    for start in range(0, len(entries), PAGE):
        model.learn(entries[start : start + PAGE])
        progress(0, len(entries))
    auditor, proposer, findings = Auditor(model, policy), MergeProposer(model, policy), list[Finding]()
    for done, post in enumerate(held_out_posts(model, read_weights(store, serving).classifier(site), entries), 1):
        findings += auditor.findings(post)
        proposer.add(post)
        progress(done, len(entries))
    return Audit(len(entries), worst_first(findings), proposer.proposals())


def _stored_posts(store: Store, model: ModelId) -> list[Entry]:
    """Tagged or not, in the order of their last change."""
    posts: dict[str, Entry] = {}
    for page in LedgerFollower(store, model).pages():
        if page.from_scratch:
            posts.clear()
        for entry in page.entries:
            posts.pop(entry.id, None)
            if has_terms(entry):
                posts[entry.id] = entry
    return list(posts.values())
