"""How many threads the CPU's work is shared among."""

import functools
import os
from collections.abc import Callable
from typing import Any

import joblib
import numba
import torch

from . import checks

MAX_THREADS = 1024

_available_cores = functools.cache(joblib.cpu_count)


def thread_count(num_threads: int | None = None) -> int:
    """By default torch's, which is lowered to any CPU quota unless OMP_NUM_THREADS sets it.

    torch counts the host's cores, and threads that spin beyond the quota stall all the others.
    """
    if num_threads is not None:
        return checks.integer("num_threads", num_threads, 1, MAX_THREADS)
    if torch.get_num_threads() > _available_cores() and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(_available_cores())
    return torch.get_num_threads()


def on_threads(threads: int, parallel: Callable[..., None], *args: Any) -> None:
    """Call a parallel Numba function, whose last argument is `threads`, waking no more."""
    _start_numbas_threads()
    before, wanted = numba.get_num_threads(), min(threads, numba.config.NUMBA_NUM_THREADS)
    if wanted != before:
        numba.set_num_threads(wanted)
    parallel(*args, threads)
    if wanted != before:
        numba.set_num_threads(before)


@functools.cache
def _start_numbas_threads() -> None:
    """Numba sets OpenMP's thread count to the host's cores as it starts, and torch shares it."""
    count = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(count)
