"""The fused kernel behind the backend contract."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...body.hardware import JOINT_NAMES, NUM_SLOTS
from ...threads import thread_count
from ..backend import Backend, PhysicsState
from ..embedding import Embeddings
from . import cpu
from .blocks import aligned_zeros, empty_blocks, put
from .constants import read_constants
from .language.lanes import WIDTH
from .language.records import size_of
from .layout import State, Work
from .transfer import Arrays, Rows

_JOINTS = ["root", *(f"{name}{slot}" for slot in range(NUM_SLOTS) for name in JOINT_NAMES)]
_MIN_BLOCKS_PER_THREAD = 2  # waking a thread costs about as much as a block


class BodyConstants(NamedTuple):
    numbers: Rows  # a `layout.Model`
    slots: NDArray[np.uint8]  # of each leg


class FusedBackend(Backend[BodyConstants]):
    """Steps ModBot bodies in float32, a SIMD register of envs at a time."""

    dtype = torch.float32
    keeps_models = False

    def __init__(
        self,
        template: mujoco.MjModel,
        num_envs: int,
        device: torch.device,
        *,
        num_threads: int | None = None,
    ) -> None:
        if [template.joint(i).name for i in range(template.njnt)] != _JOINTS:
            raise ValueError('backend="fused" simulates only ModBot bodies; pass backend="mujoco"')
        if device.type != "cpu":
            raise ValueError(f'backend="fused" runs on device="cpu", got {str(device)!r}')
        super().__init__(template, num_envs, device)
        useful = max(1, num_envs // (WIDTH * _MIN_BLOCKS_PER_THREAD))
        self.num_threads = min(thread_count(num_threads), useful)
        self.unsolved = np.zeros(num_envs, np.int64)
        """For each env, the physics steps so far on which the solver ran out of iterations."""
        self._embeddings = Embeddings(template)
        self._blocks = empty_blocks(num_envs, self.num_threads)
        self._everyone = np.ones(num_envs, bool)
        self._scratch = [aligned_zeros(self.num_threads, size_of(x), WIDTH) for x in (State, Work)]

    def constants(self, model: mujoco.MjModel) -> BodyConstants:
        slots = self._embeddings[model].actuator[:: len(JOINT_NAMES)] // len(JOINT_NAMES)
        return BodyConstants(read_constants(model).astype(np.float32), slots.astype(np.uint8))

    def assign(self, env_ids: NDArray[np.int64], constants: Sequence[BodyConstants]) -> None:
        for env, (numbers, slots) in zip(env_ids.tolist(), constants, strict=True):
            put(self._blocks, env, numbers, slots)

    def step(
        self, state: PhysicsState, ctrl: Tensor, substeps: int, active: Tensor | None = None
    ) -> tuple[PhysicsState, Tensor]:
        fields = state.qpos, state.qvel, state.qacc_warmstart, state.actuator_force
        old = Arrays(*map(self._rows, fields, (25, 24, 24, 18)))
        new = Arrays(*map(np.empty_like, old))
        mask = (
            self._everyone if active is None else active.contiguous().numpy().reshape(self.num_envs)
        )
        diverged = np.empty(self.num_envs, bool)
        controls, taken = self._rows(ctrl, 18), np.zeros((self.num_threads, 16), np.int64)
        job = cpu.Job(controls, mask, substeps, diverged, self.unsolved, taken, *self._scratch)
        cpu.run(self._blocks, old, new, job)
        qpos, qvel, qacc, torque = map(torch.from_numpy, new)
        return PhysicsState(qpos, qvel, qacc, state.act, torque), torch.from_numpy(diverged)

    def _rows(self, tensor: Tensor, width: int) -> Rows:
        """The kernel checks no bounds, so every shape is checked here."""
        if tensor.shape != (self.num_envs, width):
            raise ValueError(f"expected shape {(self.num_envs, width)}, got {tuple(tensor.shape)}")
        return np.ascontiguousarray(tensor.numpy(force=True), np.float32)
