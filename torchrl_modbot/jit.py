"""Numba's disk cache, made safe for several processes and for a read-only machine."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba import njit
from numba.core.caching import FunctionCache


def cached_njit(function: Callable[..., Any], **options: Any) -> Any:
    """`njit(cache=True, **options)(function)`."""
    compiled = njit(**options)(function)
    try:
        compiled._cache = _LockedCache(function)
    except RuntimeError:  # Numba found no folder that it can write to
        _warn_once()
    return compiled


@functools.cache
def _warn_once() -> None:
    warnings.warn(
        "no folder can hold the compiled physics, so each process compiles it again; "
        "set NUMBA_CACHE_DIR to a writable one",
        stacklevel=1,
    )


class _LockedCache(FunctionCache):
    """Numba numbers a new entry by reading its index, then writes the index, then the code.

    Two processes with different argument types or CPUs could take one number, and leave one's
    code under the other's entry for good.
    """

    def load_overload(self, *args: Any) -> Any:
        with self._lock():
            return super().load_overload(*args)

    def save_overload(self, *args: Any) -> None:
        with self._lock():
            super().save_overload(*args)

    def _lock(self) -> FileLock:
        return FileLock(Path(self.cache_path) / "numba.lock")
