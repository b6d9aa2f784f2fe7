"""The kernel on the CPU: a SIMD lane is an env, and threads share out the blocks."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...threads import on_threads
from .blocks import Blocks, aligned_zeros, empty_blocks, put
from .constants import BodyConstants
from .language.caching import entry_point
from .language.lanes import WIDTH
from .language.memory import take_ticket
from .language.numbers import inline, routine
from .language.records import size_of
from .layout import Model, State, Work
from .lookahead import Upcoming
from .step import step
from .transfer import Arrays, Rows, Status, finish, load

_MIN_BLOCKS_PER_THREAD = 2  # waking a thread costs about as much as a block


class Job(NamedTuple):
    ctrl: Rows  # (N, 18)
    active: NDArray[np.bool_]  # these three are a `Status`
    diverged: NDArray[np.bool_]
    unsolved: NDArray[np.int64]
    substeps: int
    taken: NDArray[np.int64]  # (threads, a cache line), zeros: blocks started, of each share
    states: Rows  # (threads, size of State, WIDTH), scratch
    work: Rows  # (threads, size of Work, WIDTH), scratch


class CpuBatch:
    """Every env's constants, packed into blocks, and the threads' scratch space."""

    def __init__(self, num_envs: int, threads: int) -> None:
        self._threads = min(threads, max(1, num_envs // (WIDTH * _MIN_BLOCKS_PER_THREAD)))
        self._blocks = empty_blocks(num_envs, self._threads)
        self._scratch = [aligned_zeros(self._threads, size_of(x), WIDTH) for x in (State, Work)]

    def assign(self, env_ids: NDArray[np.int64], constants: Sequence[BodyConstants]) -> None:
        blocks = tuple(self._blocks)  # Numba is much slower to identify a named tuple
        for env, (numbers, slots) in zip(env_ids.tolist(), constants, strict=True):
            put(blocks, env, numbers, slots)

    def step(
        self, old: Sequence[Tensor], ctrl: Tensor, active: Tensor, unsolved: Tensor, substeps: int
    ) -> tuple[list[Tensor], Tensor]:
        """Return the new `Arrays` and `diverged`, and add to `unsolved`."""
        before = tuple([x.numpy(force=True) for x in old])
        after, diverged = tuple(map(np.empty_like, before)), np.empty(len(before[0]), bool)
        status = active.numpy(), diverged, unsolved.numpy()
        taken = np.zeros((self._threads, 16), np.int64)
        job = ctrl.numpy(force=True), *status, substeps, taken, *self._scratch
        arguments = tuple(self._blocks), before, after, job
        if self._threads == 1:  # starts no thread pool, so small envs stay safe to fork
            _run_alone(*arguments)
        else:
            on_threads(self._threads, _run_on_threads, *arguments)
        return list(map(torch.from_numpy, after)), torch.from_numpy(diverged)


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
        upcoming = Upcoming(
            blocks.constants[block + 1 : block + 2],
            blocks.envs[(block + 1) * WIDTH : (block + 2) * WIDTH],
            (old.qpos, old.qvel, old.qacc, job.ctrl, new.qpos, new.qvel, new.qacc, new.torque),
        )
        step(Model(blocks.constants[block]), State(states), work, legs, job.substeps, upcoming)
    status = Status(job.active, job.diverged, job.unsolved)
    for lane in range(len(envs)):
        env = envs[lane]
        finish(State(states, lane), old, new, status, blocks.slots, env, counts[env])
