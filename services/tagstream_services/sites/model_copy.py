"""A model with its position in the ledger: loading it, following the ledger, and keeping a snapshot of it."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from tagstream.decision.policy import Policy
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Replaced
from tagstream.model.model import Model
from tagstream.stores.base import Cursor, DamagedHistory, Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.stores.snapshots import Snapshots
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.policy import site_policy
from tagstream_services.sites.settings import text_settings

SNAPSHOT_FROM = 5000  # posts; fewer are counted in a fraction of a second
SNAPSHOT_SECONDS = 60.0  # the least time between two snapshots of a running process
_SNAPSHOT_SHARE = 0.02  # the most of its time that it spends on one model's
_FEWEST_CHANGES, _MOST_CHANGES = 200, 10_000  # bounds on the hundredth of the site that a snapshot may lack

logger = logging.getLogger(__name__)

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
        if found := self._snapshots.read(self._owner, _counted_with(self.model.language, self.policy)):
            model, cursor = found
            model.tags.resolve = self.model.tags.resolve
            model.declare(self.policy.declared)
            self.model, self._erasures = model, cursor.erasures
            self._ledger = LedgerFollower(self._store, self._owner, start=cursor)

    def follow(self, guard: Guard = nullcontext, after_page: Callable[[], object] | None = None) -> bool:
        """Apply at least what had been written when the call began. Each change of the model is made within `guard`.

        False if the ledger cannot be followed from here, and this copy is of no more use.
        """
        try:
            self._is_lost = self._is_lost or not self._apply_pages(guard, after_page)
        except DamagedHistory as error:
            logger.warning("%s, so its posts are counted again", error)
            self._is_lost = True
            self._snapshots.remove(self._owner)  # or the next copy would meet the same entry
        return not self._is_lost

    def _apply_pages(self, guard: Guard, after_page: Callable[[], object] | None) -> bool:
        unapplied = None
        for page in self._ledger.pages():
            if self._erasures is None:
                self._erasures = page.cursor.erasures
            elif page.from_scratch:
                return False
            if unapplied is None:
                self.behind = unapplied = len(page.entries) + page.remaining
            if page.replaced or page.entries:
                with guard():
                    self._unlearn(page.replaced)
                    self.model.learn(page.entries)
            if (unapplied := unapplied - len(page.entries)) <= 0:  # or a busy ledger could keep the call from ending
                break
            if after_page:
                after_page()
        return True

    def _unlearn(self, replaced: Sequence[Replaced]) -> None:
        try:
            self.model.unlearn(replaced)
        except KeyError:
            raise DamagedHistory(f"a replaced entry of site {self._owner.site} names a tag that no post had") from None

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
        began, cursor, settings = time.monotonic(), self._ledger.cursor, _counted_with(self.model.language, self.policy)
        saved = self._snapshots.position(self._owner, settings)
        enough = min(max(len(self.model) // 100, _FEWEST_CHANGES), _MOST_CHANGES)
        if saved is None or cursor.sequence - saved.sequence >= enough:
            self._snapshots.write(self._owner, settings, self.model, cursor)
        ended = time.monotonic()
        self._snapshot_at = ended + max(SNAPSHOT_SECONDS, (ended - began) / _SNAPSHOT_SHARE)


def loads_slowly(store: Store, site: str) -> bool:
    """Whether the site is large, and has no snapshot on this machine to start from."""
    if store.size(model := serving_model(store, site)).posts < SNAPSHOT_FROM:
        return False
    language = (text_settings(store, model) or DEFAULT_TEXT_SETTINGS).language
    return Snapshots(store).position(model, _counted_with(language, site_policy(store, site))) is None


def _counted_with(language: str, policy: Policy) -> object:
    return language, dict(policy.targets), policy.ambiguous
