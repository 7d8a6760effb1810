"""A model in this process's memory, kept current from its ledger."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from tagstream.curation.lookup import TagIndex
from tagstream.decision.policy import Policy
from tagstream.errors import TagstreamError
from tagstream.ledger import ModelId
from tagstream.model.model import Model
from tagstream.stores.base import Store
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream.warm_up import compile_kernels
from tagstream_services.sites.model_copy import SNAPSHOT_FROM, ModelCopy

REFIT_SECONDS = 10.0  # the least time between two fits of a stale model
_WAIT_SECONDS = 1.0


class Replica:
    """Hold `lock` while using `model`. During a reload, readers keep the old model until the new one is whole.

    A change can hold `lock` for long. It takes `changing` first, so a reader that holds that waits only for readers.
    """

    def __init__(self, store: Store, model: ModelId, *, defers_fits: bool = False) -> None:
        """With `defers_fits`, a large model is fitted at most once in REFIT_SECONDS, however fast posts come."""
        compile_kernels()
        self._defers_fits = defers_fits
        self.lock, self.changing = threading.Lock(), threading.Lock()
        self.model, self.policy = Model(DEFAULT_TEXT_SETTINGS.language), Policy()
        self._store, self._owner, self._language = store, model, self.model.language
        self._served: ModelCopy | None = None  # that of `model`
        self._copy: ModelCopy | None = None  # the same, or the one that is being loaded to take its place
        self._recount: Future[ModelCopy] | None = None
        self._index: TagIndex | None = None
        self._catching_up, self._refit_at = threading.Lock(), 0.0

    def catch_up(self, language: str | None = None, policy: Policy | None = None) -> None:
        """Apply at least what had been written when the call began. Another language or other aliases mean a reload."""
        with self._catching_up:
            self._language = language or self._language
            if policy is not None and policy != self.policy:
                self.policy = policy
            with self._reloading_if_interrupted():
                self._refresh(copy := self._current_copy())
            if copy is not self._served:
                with self.lock:
                    self.model, self._served = copy.model, copy
            if copy.needs_recount and not self._recount:
                self._recount = _counted_in_background(self._new_copy())
            copy.save_if_due()

    def follow(self) -> bool:
        """As `catch_up`, but False where that would reload the model, or wait long for another thread."""
        if not self._catching_up.acquire(timeout=_WAIT_SECONDS):
            return False
        try:
            with self._reloading_if_interrupted():
                return self._follow_served()
        finally:
            self._catching_up.release()

    def save(self) -> None:
        """Write a snapshot if the next load would gain enough from it. It does not wait for a load."""
        if self._catching_up.acquire(blocking=False):
            try:
                if self._served:
                    with self.lock:  # or a reader might do this during the write
                        self.model.refresh()
                    self._served.save()
            finally:
                self._catching_up.release()

    @contextmanager
    def tag_index(self) -> Iterator[TagIndex]:
        """Made at the first lookup, and again for another model or policy. That takes long, as a change can."""
        with self._change():
            if not (self._index and self._index.is_for(self.model, self.policy)):
                self._index = TagIndex(self.model, self.policy)
            yield self._index

    @property
    def behind(self) -> int:
        """The writes that the last `catch_up` found lacking."""
        return copy.behind if (copy := self._copy) else 0

    @property
    def memory(self) -> int:
        """About how many bytes the model takes."""
        return self.model.memory

    @property
    def refit_is_due(self) -> bool:
        """Whether `catch_up` has work to do even if the ledger is unchanged."""
        if (recount := self._recount) and recount.done():
            return True
        return self.model.is_stale and time.monotonic() >= self._refit_at

    @property
    def has_work_ahead(self) -> bool:
        """Whether `refit_is_due`, now or later."""
        return self.model.is_stale or self._recount is not None

    def _current_copy(self) -> ModelCopy:
        if (recount := self._recount) and recount.done():
            self._recount = None
            if not recount.exception() and (new := recount.result()).is_for(self._language, self.policy):
                self._copy = new if new.follow() else self._copy
        while not ((copy := self._copy) and copy.is_for(self._language, self.policy) and self._follow(copy)):
            self._copy = None
            (copy := self._new_copy()).load_snapshot()
            self._copy = copy
        if copy.needs_recount and len(copy.model) < SNAPSHOT_FROM:  # so quick that it needs no thread
            self._copy = self._new_copy()
            return self._current_copy()
        return copy

    def _follow(self, copy: ModelCopy) -> bool:
        """During a reload, the model that answers still unlearns what is deleted or erased."""
        return copy.follow(self._change) if copy is self._served else copy.follow(after_page=self._follow_served)

    def _follow_served(self) -> bool:
        if not ((copy := self._served) and copy.follow(self._change)):
            return False
        if copy.behind:
            with self._change():
                copy.model.refresh()
        return True

    def _new_copy(self) -> ModelCopy:
        return ModelCopy(self._store, self._owner, self._language, self.policy)

    def _refresh(self, copy: ModelCopy) -> None:
        """Here, and not in the next scoring, which may be on a server's event loop."""
        if copy is not self._served:
            copy.declare(self.policy)
            copy.model.defer_fits(self._defers_fits)
            copy.model.refresh(refit=True)
        elif (refit := self.refit_is_due) or copy.behind or copy.policy is not self.policy:
            with self._change():
                copy.declare(self.policy)
                copy.model.refresh(refit=refit)
            if refit:
                self._refit_at = time.monotonic() + REFIT_SECONDS

    @contextmanager
    def _reloading_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except TagstreamError:
            raise
        except BaseException:  # Ctrl-C or lack of memory can leave the model half changed
            self._copy = self._served = None
            raise

    @contextmanager
    def _change(self) -> Iterator[None]:
        with self.changing, self.lock:
            yield


def _counted_in_background(copy: ModelCopy) -> Future[ModelCopy]:
    """On a thread that no process waits for as it ends, as it would for a pool's."""
    future = Future[ModelCopy]()

    def count() -> None:
        try:
            copy.follow()
            future.set_result(copy)
        except Exception as error:
            time.sleep(REFIT_SECONDS)  # before the next try
            future.set_exception(error)

    threading.Thread(target=count, name="recount", daemon=True).start()
    return future
