"""Numba's disk cache, made to notice a change in any of the kernel's sources."""

import hashlib
from pathlib import Path
from typing import Any

from ....jit import cached_njit
from .numbers import Function

_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def entry_point(function: Function, **options: Any) -> Function:
    """Compile `function` on its first call and keep the result on disk."""
    return cached_njit(versioned(function), nogil=True, error_model="numpy", **options)


def versioned(function: Function) -> Function:
    """Numba watches only a function's own file, but it names cache files after the function."""
    function.__qualname__ += f"_{_DIGEST}"
    return function
