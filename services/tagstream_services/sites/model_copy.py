"""A model with its position in the ledger: loading it, following the ledger, and keeping a snapshot of it."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from tagstream.decision.policy import Policy
from tagstream.ledger import ModelId
from tagstream.model.model import Model
from tagstream.stores.base import Cursor, Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.stores.snapshots import Snapshots

SNAPSHOT_FROM = 5000  # posts; fewer are counted in a fraction of a second
SNAPSHOT_SECONDS = 60.0  # the least time between two snapshots of a running process
_SNAPSHOT_SHARE = 0.02  # the most of its time that it spends on one model's
_FEWEST_CHANGES, _MOST_CHANGES = 200, 10_000  # bounds on the hundredth of the site that a snapshot may lack

Guard = Callable[[], AbstractContextManager[object]]


def empty_model(language: str, policy: Policy) -> Model:
    """It has the policy's declared tags, and learns each alias as its target."""
    model = Model(language, resolve=policy.in_language(language).resolved if policy.aliases else None)
    model.declare(policy.declared)
    return model


class ModelCopy:
    """It starts empty, so that `follow` counts the whole ledger unless `load_snapshot` comes first. Not thread-safe."""

    def __init__(self, store: Store, owner: ModelId, language: str, policy: Policy) -> None:
        self.model, self.policy = empty_model(language, policy), policy
        self.behind = 0  # the writes that the last `follow` found lacking
        self._store, self._owner, self._snapshots = store, owner, Snapshots(store)
        self._ledger = LedgerFollower(store, owner, start=Cursor(replaced=0))
        self._erasures: int | None = None  # the ledger's number of them, when counting began
        self._is_lost, self._snapshot_at = False, 0.0

    def is_for(self, language: str, policy: Policy) -> bool:
        return language == self.model.language and (policy is self.policy or policy.targets == self.policy.targets)

    def declare(self, policy: Policy) -> None:
        """Take the declared tags of a policy that it `is_for`."""
        if policy is not self.policy:
            self.model.declare(policy.declared)
            self.policy = policy

    def load_snapshot(self) -> None:
        if found := self._snapshots.read(self._owner, self._counted_with()):
            model, cursor = found
            model.tags.resolve = self.model.tags.resolve
            model.declare(self.policy.declared)
            self.model, self._erasures = model, cursor.erasures
            self._ledger = LedgerFollower(self._store, self._owner, start=cursor)

    def follow(self, guard: Guard = nullcontext) -> bool:
        """Apply at least what had been written when the call began. Each change of the model is made within `guard`.

        False if the ledger cannot be followed from here, and this copy is of no more use.
        """
        unapplied = None
        for page in () if self._is_lost else self._ledger.pages():
            if self._erasures is None:
                self._erasures = page.cursor.erasures
            elif page.from_scratch:
                self._is_lost = True
                break
            if unapplied is None:
                self.behind = unapplied = len(page.entries) + page.remaining
            if page.replaced or page.entries:
                with guard():
                    self.model.unlearn(page.replaced)
                    self.model.learn(page.entries)
            if (unapplied := unapplied - len(page.entries)) <= 0:  # or a busy ledger could keep the call from ending
                break
        return not self._is_lost

    @property
    def needs_recount(self) -> bool:
        """Its sums are right all the same. After an erasure, its tables still have the erased words' keys."""
        return self._erasures != self._ledger.cursor.erasures or self.model.needs_recount

    def save_if_due(self) -> None:
        if time.monotonic() >= self._snapshot_at:
            self.save()

    def save(self) -> None:
        """Write a snapshot if the next load would gain enough from it. The model must not change meanwhile."""
        if len(self.model) < SNAPSHOT_FROM or self.needs_recount or self._is_lost:
            return
        began, cursor = time.monotonic(), self._ledger.cursor
        saved = self._snapshots.position(self._owner, self._counted_with())
        enough = min(max(len(self.model) // 100, _FEWEST_CHANGES), _MOST_CHANGES)
        if saved is None or cursor.sequence - saved.sequence >= enough:
            self._snapshots.write(self._owner, self._counted_with(), self.model, cursor)
        ended = time.monotonic()
        self._snapshot_at = ended + max(SNAPSHOT_SECONDS, (ended - began) / _SNAPSHOT_SHARE)

    def _counted_with(self) -> object:
        return self.model.language, dict(self.policy.targets), self.policy.ambiguous
