"""How many threads the CPU's work is shared among."""

import functools
from collections.abc import Callable
from typing import Any

import joblib
import numba
import torch

from . import checks

MAX_THREADS = 1024

# torch counts a container's host's cores, and threads beyond the quota stall all the others.
_available_cores = functools.cache(joblib.cpu_count)


def thread_count(num_threads: int | None = None) -> int:
    """By default torch's, which follows OMP_NUM_THREADS, but within any CPU quota."""
    if num_threads is None:
        return min(torch.get_num_threads(), _available_cores())
    return checks.integer("num_threads", num_threads, 1, MAX_THREADS)


def on_threads(threads: int, parallel: Callable[..., None], *args: Any) -> None:
    """Call a parallel Numba function, whose last argument is `threads`, waking no more."""
    before = numba.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    parallel(*args, threads)
    numba.set_num_threads(before)
