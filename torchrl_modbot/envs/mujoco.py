"""TorchRL's MujocoEnv on our backends. Only this file depends on TorchRL's private names."""

from collections.abc import Sequence
from typing import Any

import mujoco
import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.envs import EnvBase
from torchrl.envs import MujocoEnv as TorchRLMujocoEnv

from .. import checks
from ..physics.registry import make_backend
from .simulation import Simulation

MAX_ENVS = 1 << 20


class _Meta(type(TorchRLMujocoEnv)):  # type: ignore[misc]
    # TorchRL's own refuses backends that it does not know, and starts a process for each C env.
    __call__ = type(EnvBase).__call__


class MujocoEnv(TorchRLMujocoEnv, metaclass=_Meta):
    """A batch of MuJoCo simulations, with one model for each env.

    Args:
        models: compiled models; env i runs `models[i % len(models)]`.
        backend: the physics engine; by default the class's `DEFAULT_BACKEND`.
        kwargs: the batch's settings and that engine's options, such as `num_threads`.
    """

    DEFAULT_BACKEND = "mujoco"

    def __init__(
        self, *, models: Sequence[mujoco.MjModel], seed: int | None = None, **kwargs: Any
    ) -> None:
        self._init_simulation(models[0], **kwargs)
        self._backend.assign(models)
        self._init_interface(seed)

    def _init_simulation(
        self,
        template: mujoco.MjModel,
        *,
        backend: str | None = None,
        num_envs: int = 1,
        device: torch.device | str | None = None,
        frame_skip: int | None = None,
        reset_noise_scale: float | None = None,
        max_episode_steps: int = 1000,
        dtype: torch.dtype = torch.float32,
        **backend_options: Any,
    ) -> None:
        # TorchRL's constructor has no hook for a backend, so this one takes its place.
        num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        checks.one_of("dtype", dtype, (torch.float32, torch.float64))
        EnvBase.__init__(self, device=device or "cpu", batch_size=(num_envs,))
        self.num_envs, self.dtype = num_envs, dtype
        self.backend_name = self.DEFAULT_BACKEND if backend is None else backend
        frame_skip = self.FRAME_SKIP if frame_skip is None else frame_skip
        self.frame_skip = checks.integer("frame_skip", frame_skip, 1)
        noise = self.RESET_NOISE_SCALE if reset_noise_scale is None else reset_noise_scale
        self.reset_noise_scale = checks.number("reset_noise_scale", noise, 0)
        self.max_episode_steps = checks.integer("max_episode_steps", max_episode_steps, 1)
        self.from_pixels = self.pixels_only = False

        engine = make_backend(self.backend_name, template, num_envs, self.device, **backend_options)
        self._backend = Simulation(engine)

    def _init_interface(self, seed: int | None) -> None:
        self.set_seed(int(torch.randint(2**62, ())) if seed is None else seed)
        self._make_specs()
        self._action_shape = self.action_spec.shape

    def close(self, *, raise_if_closed: bool = True) -> None:
        self._backend.backend.close()
        super().close(raise_if_closed=raise_if_closed)

    def _step_proc_data(self, next_tensordict_out: TensorDictBase) -> TensorDictBase:
        return next_tensordict_out  # `_step` already returns every key in its final shape

    def _read_action(self, tensordict: TensorDictBase) -> Tensor:
        action, shape = tensordict.get("action", None), self._action_shape
        if action is None or action.shape != shape:
            got = "none" if action is None else tuple(action.shape)
            raise ValueError(f"action must have shape {tuple(shape)}, got {got}")
        return action.detach().to(self.device, self.dtype)

    def _read_mask(self, tensordict: TensorDictBase | None, key: str) -> Tensor | None:
        """TorchRL's "_step" or "_reset" mask, as (N,)."""
        mask = None if tensordict is None else tensordict.get(key, None)
        return None if mask is None else mask.reshape(self.num_envs).to(self.device, torch.bool)

    def _after_step(self, outputs: dict[str, Any]) -> TensorDict:
        return self._pack(outputs)

    def _after_reset(self, outputs: dict[str, Any], env_ids: Tensor) -> TensorDict:
        return self._pack(outputs)

    def _pack(self, entries: dict[str, Any]) -> TensorDict:
        """Our own outputs need none of TensorDict's checks, which would double a small step."""
        return TensorDict._new_unsafe(entries, batch_size=self.batch_size, device=self.device)
