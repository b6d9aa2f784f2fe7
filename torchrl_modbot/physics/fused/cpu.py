"""The kernel's CPU entry points: threads share out the blocks."""

import functools
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from ..backend import DIVERGENCE_LIMIT
from .blocks import Blocks
from .language.atomics import take_ticket
from .language.caching import entry_point
from .language.lanes import WIDTH
from .language.numbers import inline, routine
from .layout import Model, State, Work
from .step import step
from .transfer import Arrays, Rows, keep, load, store


class Job(NamedTuple):
    ctrl: Rows  # (N, 18)
    active: NDArray[np.bool_]  # (N,)
    substeps: int
    diverged: NDArray[np.bool_]  # (N,), written
    unsolved: NDArray[np.int64]  # (N,), added to
    taken: NDArray[np.int64]  # (threads, a cache line), zeros: blocks started, of each share
    states: Rows  # (threads, size of State, WIDTH), scratch
    work: Rows  # (threads, size of Work, WIDTH), scratch


def run(blocks: Blocks, old: Arrays, new: Arrays, job: Job) -> None:
    """Step every active env from `old` into `new`."""
    # Plain tuples, because Numba is much slower to identify named ones.
    arguments = tuple(blocks), tuple(old), tuple(new), tuple(job)
    threads = len(job.work)
    if threads == 1:  # starts no thread pool, so small envs stay safe to fork
        _run_alone(*arguments)
        return
    before = numba.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    _run_on_threads(*arguments, threads)
    numba.set_num_threads(before)


@entry_point
def _run_alone(blocks: tuple, old: tuple, new: tuple, job: tuple) -> None:
    _run_share(Blocks(*blocks), Arrays(*old), Arrays(*new), Job(*job), 0)


@functools.partial(entry_point, parallel=True)
def _run_on_threads(blocks: tuple, old: tuple, new: tuple, job: tuple, threads: int) -> None:
    for thread in numba.prange(threads):
        _run_share(Blocks(*blocks), Arrays(*old), Arrays(*new), Job(*job), numba.intp(thread))


@routine
def _run_share(blocks: Blocks, old: Arrays, new: Arrays, job: Job, thread: int) -> None:
    """A thread that has finished its own share helps the others, whose cores may be slower."""
    threads, count = len(job.work), len(blocks.constants)
    share = -(-count // threads)
    for turn in range(threads):
        owner = (thread + turn) % threads
        while True:
            ticket = take_ticket(job.taken[owner])
            if ticket >= min(share, count - owner * share):
                break
            _run_block(blocks, old, new, job, thread, owner * share + ticket)


@inline
def _run_block(blocks: Blocks, old: Arrays, new: Arrays, job: Job, thread: int, block: int) -> None:
    states, work, counts = job.states[thread], Work(job.work[thread]), blocks.leg_counts
    envs = blocks.envs[block * WIDTH : (block + 1) * WIDTH]
    legs = 0
    for env in envs:
        legs = max(legs, counts[env] if job.active[env] else 0)
    if legs > 0:
        for lane in range(len(envs)):
            env = envs[lane]
            load(State(states, lane), old, job.ctrl, blocks.slots, env, legs, counts[env])
        step(Model(blocks.constants[block]), State(states), work, legs, job.substeps)
    for lane in range(len(envs)):
        env, state = envs[lane], State(states, lane)
        sound = state.magnitude < DIVERGENCE_LIMIT
        job.diverged[env] = job.active[env] and not sound
        if job.active[env] and sound:
            store(state, new, blocks.slots, env, counts[env])
            job.unsolved[env] += np.int64(state.unsolved)
        else:
            keep(old, new, env)
