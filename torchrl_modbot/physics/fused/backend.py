"""The fused kernel behind the backend contract."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...body.hardware import JOINT_NAMES, NUM_SLOTS
from ...threads import thread_count
from ..backend import Backend, PhysicsState
from ..embedding import Embeddings
from ..extras import require_extra
from .constants import BodyConstants, read_constants
from .cpu import CpuBatch
from .transfer import QPOS, QVEL, SERVOS

if TYPE_CHECKING:
    from .cuda import CudaBatch

_JOINTS = ["root", *(f"{name}{slot}" for slot in range(NUM_SLOTS) for name in JOINT_NAMES)]


class FusedBackend(Backend[BodyConstants]):
    """Steps ModBot bodies in float32, with an env in each SIMD lane or CUDA thread."""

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
        super().__init__(template, num_envs, device)
        self._batch = _make_batch(num_envs, device, thread_count(num_threads))
        self._embeddings = Embeddings(template)
        self._everyone = torch.ones(num_envs, dtype=torch.bool, device=device)
        self.unsolved = torch.zeros(num_envs, dtype=torch.int64, device=device)

    def constants(self, model: mujoco.MjModel) -> BodyConstants:
        slots = self._embeddings[model].actuator[:: len(JOINT_NAMES)] // len(JOINT_NAMES)
        return BodyConstants(read_constants(model).astype(np.float32), slots.astype(np.uint8))

    def assign(self, env_ids: NDArray[np.int64], constants: Sequence[BodyConstants]) -> None:
        self._batch.assign(env_ids, constants)

    def step(
        self, state: PhysicsState, ctrl: Tensor, substeps: int, active: Tensor | None = None
    ) -> tuple[PhysicsState, Tensor]:
        fields = state.qpos, state.qvel, state.qacc_warmstart, state.actuator_force, ctrl
        *old, ctrl = map(self._rows, fields, (QPOS, QVEL, QVEL, SERVOS, SERVOS))
        mask = self._everyone
        if active is not None:
            mask = active.reshape(self.num_envs).to(mask).contiguous()
        new, diverged = self._batch.step(old, ctrl, mask, self.unsolved, substeps)
        qpos, qvel, qacc, torque = new
        return PhysicsState(qpos, qvel, qacc, state.act, torque), diverged

    def _rows(self, tensor: Tensor, width: int) -> Tensor:
        """The kernel trusts its pointers, so every shape, type and device is settled here."""
        if tensor.shape != (self.num_envs, width):
            raise ValueError(f"expected shape {(self.num_envs, width)}, got {tuple(tensor.shape)}")
        device = self._everyone.device  # with its index
        if tensor.dtype != self.dtype or tensor.device != device:
            tensor = tensor.to(device, self.dtype)
        return tensor.contiguous()


def _make_batch(num_envs: int, device: torch.device, threads: int) -> "CpuBatch | CudaBatch":
    if device.type == "cpu":
        return CpuBatch(num_envs, threads)
    if device.type != "cuda":
        raise ValueError(f'backend="fused" runs on device="cpu" or "cuda", got {str(device)!r}')
    require_extra("cuda")
    from .cuda import CudaBatch

    return CudaBatch(num_envs, device)
