"""mujoco-torch, the PyTorch port of MJX, under `torch.vmap`."""

from typing import Any

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ... import checks
from ..backend import PhysicsState
from . import mujoco_torch_fixes as engine
from . import unsupported
from .backend import VmappedBackend


class MujocoTorchBackend(VmappedBackend):
    """With `compile_step`, one physics step is compiled by `torch.compile(**compile_kwargs)`."""

    dtype = torch.float64
    unsupported = unsupported.MUJOCO_TORCH

    def __init__(
        self,
        template: mujoco.MjModel,
        num_envs: int,
        device: torch.device,
        *,
        compile_step: bool = False,
        compile_kwargs: dict[str, Any] | None = None,
    ) -> None:
        checks.one_of("compile_step", compile_step, (False, True))
        if compile_kwargs and not compile_step:
            raise ValueError("compile_kwargs has no effect without compile_step=True")
        super().__init__(template, num_envs, device)
        self._model, self._data = engine.put_model(self._engine_template(), device)
        self._substep = torch.vmap(self._substep_env)
        if compile_step:
            self._substep = torch.compile(self._substep, **(compile_kwargs or {}))

    def _advance(self, state: PhysicsState, ctrl: Tensor, substeps: int) -> PhysicsState:
        for _ in range(substeps):
            # Equal strides at every call, or a compiled step would be compiled again.
            state = PhysicsState(*(x.contiguous() for x in state))
            state = self._substep(self.fields, state, ctrl)
        return state

    def _substep_env(
        self, fields: dict[str, Tensor], state: PhysicsState, ctrl: Tensor
    ) -> PhysicsState:
        data = self._data.replace(ctrl=ctrl, **state._asdict())
        data = engine.step(self._model.replace(**fields), data)
        return PhysicsState(data.qpos, data.qvel, data.qacc, data.act, data.actuator_force)

    def _fixed_rows(self) -> dict[str, NDArray[np.bool_]]:
        template = self.template
        collides = (template.geom_contype | template.geom_conaffinity) != 0
        collides[template.pair_geom1] = collides[template.pair_geom2] = True
        is_box = template.geom_type == mujoco.mjtGeom.mjGEOM_BOX  # turned into a mesh at load
        return {**super()._fixed_rows(), "geom_size": collides & is_box}
