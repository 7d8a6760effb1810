"""The learner's step: candidates in, entries for the ledger out. Only people's tags are learned."""

from tagstream.ledger import Owner, entry_for
from tagstream.stores.base import Transaction
from tagstream_services.runtime.batches import CandidateBatch, PostBatch, TokenBatch
from tagstream_services.runtime.steps import Context, Sink
from tagstream_services.sites.models import site_models
from tagstream_services.sites.settings import ensure_text_settings
from tagstream_services.tokenizer.step import Tokenizer


class Learner(Sink[CandidateBatch]):
    def __call__(self, candidates: CandidateBatch, transaction: Transaction) -> None:
        tokens = candidates.tokens
        if tokens.posts.owner == self.site:  # posts for one model alone go to that one, whichever serves
            models = site_models(self.store, self.site)
            if tokens.settings.language:  # terms mean nothing without their settings, so a wiped store gets them back
                settings = ensure_text_settings(self.store, models.serving, tokens.settings)
                self.context.seen_text_settings[self.site] = settings
            if {tokens.owner, tokens.standby} != set(models):  # tokenized before a rebuild started or ended
                return Relearner(self.context, self.site)(tokens.posts, transaction)
        return _learn(tokens, transaction)


class Relearner(Sink[PostBatch]):
    """Learns posts without scoring them, for the models that the site has now."""

    def __init__(self, context: Context, owner: Owner) -> None:
        super().__init__(context, owner)
        self._tokenizer = Tokenizer(context, owner)

    def __call__(self, posts: PostBatch, transaction: Transaction) -> None:
        self._tokenizer.refresh()
        _learn(self._tokenizer(posts), transaction)


def _learn(tokens: TokenBatch, transaction: Transaction) -> None:
    transaction.learn(tokens.owner, map(entry_for, tokens.posts.events, tokens.analyses.terms))
    if tokens.standby:
        transaction.learn(tokens.standby, map(entry_for, tokens.posts.events, tokens.standby_terms))
