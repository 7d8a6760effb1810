"""A model in this process's memory, kept current from its ledger."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tagstream.curation.lookup import TagIndex
from tagstream.decision.policy import Policy
from tagstream.errors import TagstreamError
from tagstream.ledger import ModelId
from tagstream.model.model import Model
from tagstream.stores.base import Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream.warm_up import compile_kernels

REFIT_SECONDS = 10.0  # the least time between two fits that make a model forget edited and deleted posts
_SPARE_POSTS = 10_000  # forgotten posts that may take up room in any model


def empty_model(language: str, policy: Policy) -> Model:
    """It has the policy's declared tags, and learns each alias as its target."""
    model = Model(language, resolve=policy.in_language(language).resolved if policy.aliases else None)
    model.declare(policy.declared)
    return model


class Replica:
    """Hold `lock` while using `model`. During a reload, readers keep the old model until the new one is whole.

    A change can hold `lock` for long. It takes `changing` first, so a reader that holds that waits only for readers.
    """

    def __init__(self, store: Store, model: ModelId) -> None:
        compile_kernels()
        self.lock, self.changing = threading.Lock(), threading.Lock()
        self.model = self._updated = Model(DEFAULT_TEXT_SETTINGS.language)
        self.policy = self._learned_by = Policy()  # the latest, and the one that `_updated` has its tags from
        self._index: TagIndex | None = None
        self.behind = 0  # the writes that the last `catch_up` found lacking
        self._ledger = LedgerFollower(store, model)
        self._catching_up, self._refit_at = threading.Lock(), 0.0

    def catch_up(self, language: str | None = None, policy: Policy | None = None) -> None:
        """Apply at least what had been written when the call began. Another language or other aliases mean a reload."""
        with self._catching_up:
            language = language or self._updated.language
            if policy is not None and policy != self.policy:
                self.policy = policy
            has_other_aliases = self.policy is not self._learned_by and self.policy.targets != self._learned_by.targets
            is_wasteful = self._updated.forgotten > self._updated.examples + _SPARE_POSTS
            if language != self._updated.language or has_other_aliases or is_wasteful:
                self._ledger.restart()
            try:
                self._apply_changes(language)
                self._declare_tags()
                self._refresh()
            except TagstreamError:
                raise
            except BaseException:  # Ctrl-C or lack of memory can leave the model half changed
                self._ledger.restart()
                raise
            if self.model is not self._updated:
                with self.lock:
                    self.model = self._updated

    @contextmanager
    def tag_index(self) -> Iterator[TagIndex]:
        """Made at the first lookup, and again for another model or policy. That takes long, as a change can."""
        with self.changing, self.lock:
            if not (self._index and self._index.is_for(self.model, self.policy)):
                self._index = TagIndex(self.model, self.policy)
            yield self._index

    @property
    def memory(self) -> int:
        """About how many bytes the model takes."""
        return 1_000_000 + 1200 * self._updated.examples

    def save(self) -> None:
        """Keep what would shorten the next load. A model without snapshots has nothing to keep."""

    @property
    def refit_is_due(self) -> bool:
        """Whether `catch_up` has work to do even if the ledger is unchanged."""
        return self._updated.is_stale and time.monotonic() >= self._refit_at

    def _refresh(self) -> None:
        """Here, and not in the next scoring, which may be on a server's event loop."""
        if self._updated is not self.model:
            self._updated.refresh(refit=True)
        elif (refit := self.refit_is_due) or self.behind:
            with self.changing, self.lock:
                self._updated.refresh(refit=refit)
            if refit:
                self._refit_at = time.monotonic() + REFIT_SECONDS

    def _declare_tags(self) -> None:
        if self.policy is not self._learned_by:
            with self.changing, self.lock:
                self._updated.declare(self.policy.declared)
                self._updated.refresh()
            self._learned_by = self.policy

    def _apply_changes(self, language: str) -> None:
        unapplied = None
        for page in self._ledger.pages():
            if page.from_scratch:
                self._updated, self._learned_by = empty_model(language, self.policy), self.policy
            if page.from_scratch or unapplied is None:
                self.behind = unapplied = len(page.entries) + page.remaining
            if self._updated is not self.model:
                self._updated.apply(page.entries)
            elif page.entries:
                with self.changing, self.lock:
                    self._updated.apply(page.entries)
            if (unapplied := unapplied - len(page.entries)) <= 0:  # or a busy ledger could keep the call from ending
                return
