"""How many threads a CPU backend uses."""

import torch

from .. import checks

MAX_THREADS = 1024


def thread_count(num_threads: int | None) -> int:
    """By default torch's: all cores, unless OMP_NUM_THREADS or a worker process says less."""
    if num_threads is None:
        return torch.get_num_threads()
    return checks.integer("num_threads", num_threads, 1, MAX_THREADS)
