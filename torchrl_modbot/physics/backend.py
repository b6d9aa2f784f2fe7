"""The contract that every physics backend keeps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Constants = TypeVar("Constants")

DIVERGENCE_LIMIT = mujoco.mjMAXVAL  # MuJoCo's own bound on positions, speeds and controls


class PhysicsState(NamedTuple):
    """Everything that carries over from one step to the next, in MuJoCo's conventions.

    Sizes are the template's. Entries for parts that an env's model lacks are exactly zero.
    """

    qpos: Tensor  # (N, nq)
    qvel: Tensor  # (N, nv); a free joint's is linear in the world frame, angular in the body's
    qacc_warmstart: Tensor  # (N, nv), where the solver starts
    act: Tensor  # (N, na)
    actuator_force: Tensor  # (N, nu), of the last physics step


class Backend(ABC, Generic[Constants]):
    """Steps `num_envs` simulations, each on its own model.

    A backend holds models but no state, so resets, snapshots and indexing are written once,
    outside it. Each env's model is the `template` with other numbers, and possibly without some
    of its limbs (see `embedding`). What a backend cannot do, its constructor refuses.
    """

    dtype: ClassVar[torch.dtype]
    """Of the state and the controls."""
    keeps_models: ClassVar[bool] = True
    """Whether a result of `constants` may refer to its model, which must then stay as it is.
    If not, it may be given a model of which only the dynamics are right (see `body.resizing`)."""
    max_kept_models: ClassVar[int | None] = None
    """How many results of `constants` are worth their memory; None for all."""
    has_own_threads: ClassVar[bool] = False
    """Whether it steps on threads that torch's would slow by spinning beside them."""
    unsolved: Any = None
    """An array (N,) of the physics steps on which the solver ran out of iterations, if counted."""

    def __init__(self, template: mujoco.MjModel, num_envs: int, device: torch.device) -> None:
        self.template = template
        self.num_envs = num_envs
        self.device = device

    @abstractmethod
    def constants(self, model: mujoco.MjModel) -> Constants:
        """What this backend needs of a compiled model."""

    @abstractmethod
    def assign(self, env_ids: NDArray[np.int64], constants: Sequence[Constants]) -> None:
        """Run env `env_ids[i]` on `constants[i]` from now on. Every env needs a first call."""

    @abstractmethod
    def step(
        self, state: PhysicsState, ctrl: Tensor, substeps: int, active: Tensor | None = None
    ) -> tuple[PhysicsState, Tensor]:
        """Hold `ctrl` (N, nu) for `substeps` physics steps; return the state and `diverged` (N,).

        The inputs are left as they were, and the backend keeps no reference to the outputs.
        An env keeps its state exactly if `active` (N,) is false for it, or if it diverges: its
        controls or its state are not finite or pass `DIVERGENCE_LIMIT`. Controls of absent
        actuators are ignored. No env's result depends on another env's state or on the thread
        count. (A vmapped engine recompiles when a model field first differs between envs, which
        can change the last bit.)
        """

    def close(self) -> None:
        """Release threads and other resources."""
