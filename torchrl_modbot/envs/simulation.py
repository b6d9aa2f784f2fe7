"""A backend together with the state that it steps."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from ..physics.backend import Backend, PhysicsState
from ..physics.torch_op import physics_step, register
from .episodes import Episodes


class Simulation:
    """Also serves as the `_backend` from which TorchRL makes an env's specs."""

    def __init__(self, backend: Backend[Any]) -> None:
        self.backend, self._handle = backend, register(backend)
        self.mj_model = model = backend.template
        self.nq, self.nv, self.nu = model.nq, model.nv, model.nu
        self.timestep = model.opt.timestep
        self.num_envs, self.device = backend.num_envs, backend.device
        self.qpos0, self.qvel0 = self._tensor(model.qpos0), self._tensor(np.zeros(model.nv))
        self.actuator_lo, self.actuator_hi = self._tensor(model.actuator_ctrlrange).unbind(-1)

        sizes = model.nq, model.nv, model.nv, model.na, model.nu
        self.episodes = Episodes(
            {
                name: self.qpos0.new_zeros(self.num_envs, size)
                for name, size in zip(PhysicsState._fields, sizes, strict=True)
            }
        )
        self.episodes["qpos"][:] = self.qpos0
        self.episodes["steps"] = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
        self.episodes["ended"] = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)

    def assign(self, models: Sequence[mujoco.MjModel]) -> None:
        """Run env i on `models[i % len(models)]`."""
        constants = [self.backend.constants(model) for model in models[: self.num_envs]]
        envs = np.arange(self.num_envs)
        self.backend.assign(envs, [constants[env % len(constants)] for env in envs])

    def step(self, ctrl: Tensor, substeps: int, active: Tensor | None = None) -> Tensor:
        """Advance the active envs; return which diverged (N,), and so kept their state."""
        episodes = self.episodes
        state: Any = [episodes[name] for name in PhysicsState._fields]
        ctrl = ctrl.to(self.backend.dtype)
        if torch.compiler.is_compiling():  # the operator's dispatch would double a small step
            *state, diverged = physics_step(self._handle, state, ctrl, substeps, active)
        else:
            state, diverged = self.backend.step(PhysicsState(*state), ctrl, substeps, active)
        episodes.update(zip(PhysicsState._fields, state, strict=True))
        episodes["steps"] = episodes["steps"] + (1 if active is None else active)
        return diverged

    def _tensor(self, array: Any) -> Tensor:
        return torch.tensor(array, dtype=self.backend.dtype, device=self.device)
