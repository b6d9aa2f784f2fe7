"""C MuJoCo on threads, through `mujoco.batch`."""

import logging
from collections.abc import Sequence

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from numpy.typing import NDArray
from torch import Tensor

from .backend import DIVERGENCE_LIMIT, Backend, PhysicsState
from .embedding import Embedding, Embeddings
from .threads import thread_count

_BAD_NUMBER_WARNINGS = [
    int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}"))
    for name in ("QPOS", "QVEL", "QACC", "CTRL")
]


class MujocoBackend(Backend[mujoco.MjModel]):
    """Runs each env's own unpadded model, with one `Batch` for each model size."""

    dtype = torch.float64
    max_kept_models = 4096  # a model takes 50 kB, and compiling one is cheap beside a step

    def __init__(
        self,
        template: mujoco.MjModel,
        num_envs: int,
        device: torch.device,
        *,
        num_threads: int | None = None,
    ) -> None:
        super().__init__(template, num_envs, device)
        self.num_threads = thread_count(num_threads)
        self._embeddings = Embeddings(template)
        self._groups: dict[int, _Group] = {}
        self._sizes = np.zeros(num_envs, np.int64)  # each env's nv, which names its group
        if mujoco.get_mju_user_warning() is None:  # the default writes MUJOCO_LOG.TXT
            mujoco.set_mju_user_warning(logging.getLogger("mujoco").warning)

    def constants(self, model: mujoco.MjModel) -> mujoco.MjModel:
        return model

    def assign(self, env_ids: NDArray[np.int64], constants: Sequence[mujoco.MjModel]) -> None:
        for env, model in zip(env_ids.tolist(), constants, strict=True):
            if model.nv not in self._groups:
                self._groups[model.nv] = _Group(model, self.num_envs, self.num_threads)
            self._groups[model.nv].assign(env, model, self._embeddings[model])
            self._sizes[env] = model.nv

    def step(
        self, state: PhysicsState, ctrl: Tensor, substeps: int, active: Tensor | None = None
    ) -> tuple[PhysicsState, Tensor]:
        fields = {name: x.numpy(force=True).copy() for name, x in state._asdict().items()}
        controls = ctrl.numpy(force=True)
        stepping = True if active is None else active.numpy(force=True)
        diverged = np.zeros(self.num_envs, bool)
        for size, group in self._groups.items():
            envs = np.flatnonzero((self._sizes == size) & stepping)
            if len(envs):
                diverged[envs] = group.step(envs, fields, controls, substeps)
        stepped = PhysicsState(*(torch.as_tensor(x, device=self.device) for x in fields.values()))
        return stepped, torch.as_tensor(diverged, device=self.device)

    def close(self) -> None:
        self._groups.clear()


class _Group:
    """The envs whose models have one size. It has a row for every env, so any can move in."""

    def __init__(self, model: mujoco.MjModel, num_envs: int, num_threads: int) -> None:
        self._batch = Batch(model, num_envs, num_threads)
        self._batch.bind("actuator_force")
        self._models = [model] * num_envs
        self._models_changed = True
        qpos, dof, actuator = (
            np.zeros((num_envs, n), np.intp) for n in (model.nq, model.nv, model.nu)
        )
        # For each field, the template's column of each of the model's, env by env.
        self._columns = {
            "qpos": qpos,
            "qvel": dof,
            "qacc_warmstart": dof,
            "act": np.broadcast_to(np.arange(model.na), (num_envs, model.na)),
            "actuator_force": actuator,
        }

    def assign(self, env: int, model: mujoco.MjModel, embedding: Embedding) -> None:
        self._models[env], self._models_changed = model, True
        self._columns["qpos"][env] = embedding.qpos
        self._columns["qvel"][env] = embedding.dof
        self._columns["actuator_force"][env] = embedding.actuator

    def step(
        self,
        envs: NDArray[np.intp],
        fields: dict[str, NDArray[np.float64]],
        ctrl: NDArray[np.float64],
        substeps: int,
    ) -> NDArray[np.bool_]:
        """Advance the rows `envs` of `fields` in place; return which of them diverged."""
        batch = self._batch
        if self._models_changed:
            batch.set_models(self._models)
            self._models_changed = False
        flat = {
            name: envs[:, None] * fields[name].shape[1] + columns[envs]
            for name, columns in self._columns.items()
        }
        for name in ("qpos", "qvel", "qacc_warmstart", "act"):
            batch.bind(name)[envs] = fields[name].take(flat[name])
        batch.ctrl[envs] = controls = ctrl.take(flat["actuator_force"])
        sound = _in_bounds(controls)
        batch.warning[:] = 0
        batch.step(envs[sound], nstep=substeps)

        # MuJoCo resets a diverged simulation, and leaves only a warning behind.
        sound &= ~batch.warning[envs][:, _BAD_NUMBER_WARNINGS].any(axis=(1, 2))
        sound &= _in_bounds(batch.qvel[envs])
        for name, array in fields.items():
            array.reshape(-1)[flat[name][sound]] = batch.bind(name)[envs[sound]]
        return ~sound


def _in_bounds(rows: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (np.abs(rows) < DIVERGENCE_LIMIT).all(axis=1)
