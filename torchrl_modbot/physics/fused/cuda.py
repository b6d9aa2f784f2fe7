"""The kernel on CUDA: a thread is an env. It works on torch's memory, in torch's stream."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numba import cuda, types
from numba.cuda.core.errors import NumbaPerformanceWarning
from numba.cuda.np.numpy_support import carray
from numpy.typing import NDArray
from torch import Tensor

from ...body.hardware import NUM_SLOTS
from .constants import BodyConstants
from .language.caching import versioned
from .language.numbers import inline
from .language.records import size_of
from .layout import Model, State, Work
from .step import step
from .transfer import QPOS, QVEL, SERVOS, Arrays, Status, finish, load

# One warp. Its envs' buffers take 150 kB, about one multiprocessor's L1 cache, and 4096 envs
# spread over 128 multiprocessors.
BLOCK_SIZE = 32
_MODEL, _STATE, _WORK = map(size_of, (Model, State, Work))
_LEGS = NUM_SLOTS + 1  # the slot of each of an env's legs, and last how many it has

# Bare pointers: for each array argument Numba would inspect the tensor and might sync its stream.
Pointer = Any
_FLOATS, _FLAGS = types.CPointer(types.float32), types.CPointer(types.boolean)
SIGNATURE = types.void(
    types.Tuple([_FLOATS, types.CPointer(types.int64)]),
    types.UniTuple(_FLOATS, 4),
    types.UniTuple(_FLOATS, 4),
    _FLOATS,
    types.Tuple([_FLAGS, _FLAGS, types.CPointer(types.int64)]),
    types.int64,
    types.int64,
)


class CudaBatch:
    """Every env's constants on one GPU. Nothing here waits for the GPU."""

    def __init__(self, num_envs: int, device: torch.device) -> None:
        # Envs run along the last axis, so that a warp reads each constant in one access.
        self._numbers = torch.zeros(_MODEL, num_envs, dtype=torch.float32, device=device)
        self._legs = torch.zeros(num_envs, _LEGS, dtype=torch.int64, device=device)
        self._num_envs, self._device = num_envs, self._legs.device  # with its index
        with cuda.gpus[self._device.index]:
            _compiled()

    def assign(self, env_ids: NDArray[np.int64], constants: Sequence[BodyConstants]) -> None:
        numbers = np.empty((len(env_ids), _MODEL), np.float32)
        legs = np.zeros((len(env_ids), _LEGS), np.int64)
        for row, body in zip(range(len(env_ids)), constants, strict=True):
            numbers[row], legs[row, -1] = body.numbers, len(body.slots)
            legs[row, : len(body.slots)] = body.slots
        envs = self._upload(np.array(env_ids, np.int64))
        self._numbers.index_copy_(1, envs, self._upload(numbers).T)
        self._legs.index_copy_(0, envs, self._upload(legs))

    def step(
        self, old: Sequence[Tensor], ctrl: Tensor, active: Tensor, unsolved: Tensor, substeps: int
    ) -> tuple[list[Tensor], Tensor]:
        """Return the new `Arrays` and `diverged`, and add to `unsolved`."""
        new, diverged = list(map(torch.empty_like, old)), torch.empty_like(active)
        gpu, stream = self._device.index, torch.cuda.current_stream(self._device).cuda_stream
        with cuda.gpus[gpu]:
            _launcher(self._num_envs, gpu, stream)(
                _pointers(self._numbers, self._legs),
                _pointers(*old),
                _pointers(*new),
                ctrl.data_ptr(),
                _pointers(active, diverged, unsolved),
                self._num_envs,
                substeps,
            )
        return new, diverged

    def _upload(self, array: NDArray[Any]) -> Tensor:
        # CUDA has taken its own copy of unpinned memory by the time that this returns.
        return torch.from_numpy(array).to(self._device, non_blocking=True)


@versioned
def step_envs(
    bodies: tuple[Pointer, ...],
    old: tuple[Pointer, ...],
    new: tuple[Pointer, ...],
    ctrl: Pointer,
    flags: tuple[Pointer, ...],
    count: int,
    substeps: int,
) -> None:
    """The entry point, with pointers to the tensors of a `CudaBatch.step` of `count` envs."""
    env = cuda.grid(1)
    if env >= count:
        return
    numbers, slots = carray(bodies[0], (_MODEL, count)), carray(bodies[1], (count, _LEGS))
    status = Status(carray(flags[0], count), carray(flags[1], count), carray(flags[2], count))
    before, legs = _arrays(old, count), slots[env, _LEGS - 1]

    # The hardware interleaves the local memory of a warp's threads, as `blocks` does for lanes.
    model = cuda.local.array(_MODEL, np.float32)
    state = State(cuda.local.array(_STATE, np.float32))
    work = Work(cuda.local.array(_WORK, np.float32))
    if status.active[env]:
        for row in range(_MODEL):
            model[row] = numbers[row, env]
        load(state, before, carray(ctrl, (count, SERVOS)), slots, env, legs, legs)
        step(Model(model), state, work, legs, substeps, None)
    finish(state, before, _arrays(new, count), status, slots, env, legs)


@inline
def _arrays(pointers: tuple[Pointer, ...], count: int) -> Arrays:
    qpos, qvel, qacc, torque = pointers
    return Arrays(
        carray(qpos, (count, QPOS)),
        carray(qvel, (count, QVEL)),
        carray(qacc, (count, QVEL)),
        carray(torque, (count, SERVOS)),
    )


@functools.cache
def _compiled() -> Any:
    return cuda.jit(SIGNATURE, cache=True)(step_envs)


@functools.lru_cache
def _launcher(num_envs: int, gpu: int, stream: int) -> Callable[..., None]:
    """`gpu` must be the current one; it tells the GPUs' default streams apart."""
    blocks = -(-num_envs // BLOCK_SIZE)
    with warnings.catch_warnings(action="ignore", category=NumbaPerformanceWarning):  # small grids
        return _compiled()[blocks, BLOCK_SIZE, cuda.external_stream(stream)]


def _pointers(*tensors: Tensor) -> tuple[int, ...]:
    return tuple([tensor.data_ptr() for tensor in tensors])
