"""numba's cache of machine code, made optional: what cannot be kept on disk is compiled in memory.

numba's own cache raises unless it finds a folder to write to, even where a read-only one holds every kernel.
`cache=True` offers no way to change that, so this is the one module that uses numba's internal classes.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "Compiled code cannot be saved, so each start compiles for about a minute:"
        " set NUMBA_CACHE_DIR to a writable folder."
    )


def warned_of_no_cache() -> bool:
    return _warn_of_no_cache.cache_info().currsize > 0


class _HomeFolder(caching.UserWideCacheLocator):
    def ensure_cache_path(self) -> None:
        """For a user without a home, numba would make a folder named `~` in the working directory."""
        if not Path(self.get_cache_path()).is_absolute():
            raise FileNotFoundError
        super().ensure_cache_path()


class _ReadOnlyGivenFolder(caching.UserProvidedCacheLocator):
    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).stat()


class _ReadOnlyInstallation(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """The last choice, so it need not exist."""


_WRITABLE = [caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, _HomeFolder, caching.ZipCacheLocator]
_READ_ONLY = (_ReadOnlyGivenFolder, _ReadOnlyInstallation)


class _Locating(caching.CompileResultCacheImpl):
    _locator_classes = [*_WRITABLE, *_READ_ONLY]  # noqa: RUF012


class _OptionalCache(caching.FunctionCache):
    _impl_class = _Locating

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):  # another user's file
            if (compiled := super().load_overload(sig, target_context)) is not None:
                return compiled
        if isinstance(self._impl.locator, _READ_ONLY):
            _warn_of_no_cache()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:  # also a full disk
            _warn_of_no_cache()


def cached(dispatcher: Any) -> Callable[..., Any]:
    """Give a function that numba compiles its cache."""
    if hasattr(dispatcher, "py_func"):  # NUMBA_DISABLE_JIT leaves a plain function
        dispatcher._cache = _OptionalCache(dispatcher.py_func)
    return dispatcher  # type: ignore[no-any-return]
