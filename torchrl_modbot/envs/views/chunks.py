"""A TorchRL env that takes a chunk of actions at each step.

TorchRL's `MultiAction` does not serve: its action spec has no fixed length, its per-step rewards
are ragged, and it cannot give the observations that lead up to the end of each env's episode.
"""

import contextlib
import functools
from typing import Any

import torch
from tensordict import NestedKey, TensorDict, TensorDictBase
from torch import Tensor
from torchrl.data import Binary, Composite, NonTensor, TensorSpec, Unbounded
from torchrl.envs import EnvBase

from ... import checks
from ..base import check_action, keep_running_rows
from ..episodes import FLAGS
from ..modbot.env import ModBotEnv
from ..modbot.stages import TERMS
from ..mujoco import MujocoEnv
from .base import EnvView
from .chunker import ChunkConfig, Chunker, Key, Step, is_annotation
from .film import Film
from .history import History, Latest
from .legs import PerLegEnv

MAX_CHUNK_NUMBERS = 1 << 30  # in the actions of one chunk, over all envs
_PER_STEP = ("rewards", "dones", "n_env_steps")
_PIXELS = ("pixels",)


class ChunkedEnv(EnvView):
    """See `chunked`. The chunk's axis, like a stack's, comes right after the batch's."""

    def __init__(self, env: EnvBase, config: ChunkConfig) -> None:
        super().__init__(env)
        if env.reward_keys != ["reward"] or env.reward_spec.shape != (*env.batch_size, 1):
            raise ValueError(f'chunked needs one "reward" for each env, got {env.full_reward_spec}')
        outputs = [*env.observation_keys, *env.done_keys]
        if config.terminate_on_success and "success" not in outputs:
            raise ValueError(f'terminate_on_success needs a "success" entry; there are {outputs}')
        per_step = sum(spec.shape.numel() for spec in env.full_action_spec.values(True, True))
        numbers = per_step * config.n_action_steps
        checks.integer("num_envs x n_action_steps x action size", numbers, 0, MAX_CHUNK_NUMBERS)
        self._config, self._count = config, env.batch_size.numel()
        self._everyone = torch.ones(self._count, dtype=torch.bool, device=self.device)
        self._current = env.full_done_spec.zero()  # the base env's next input, less the action

        specs = {_path(key): spec for key, spec in env.observation_spec.items(True, True)}
        self._text = [k for k, x in specs.items() if isinstance(x, NonTensor) or is_annotation(k)]
        self._stacks = config.stacks([key for key in specs if key not in self._text])
        self._film = self._make_film()
        histories = {key: self._make_history(key, specs[key]) for key in self._stacks}
        self._chunker = Chunker(config, histories, self._count, self.device)
        self._make_specs(specs)

    def maybe_reset(self, tensordict: TensorDictBase) -> TensorDictBase:
        """Restart the envs that are done, through the base env's own quick path."""
        done = tensordict.get("done", None)
        if done is None or not done.any():
            return tensordict
        with self._camera_off():
            inputs = self._current.update(tensordict.select(*FLAGS))
            self._current = self.base_env.maybe_reset(inputs)
        cleared = {
            key: tensordict[key].masked_fill(done, 0)
            for key in (*FLAGS, *_PER_STEP)
            if key in tensordict
        }
        return tensordict.update(self._restart(done).update(cleared))

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: Any) -> TensorDictBase:
        inputs, mask = None, None
        if tensordict is not None:
            ours = (*self.observation_keys, *self.action_keys, *FLAGS, "next")
            inputs, mask = tensordict.exclude(*ours).filter_empty_(), tensordict.get("_reset", None)
            if mask is not None:
                inputs = self._current.clone().update(inputs)
        with self._camera_off():
            self._current = self.base_env.reset(inputs, **kwargs)
        outputs = self._restart(self._everyone if mask is None else mask)
        outputs.update(self.full_done_spec.zero())
        outputs.update({key: self.observation_spec[key].zero() for key in _PER_STEP})
        return keep_running_rows(tensordict, outputs)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        actions = {key: tensordict.get(key, None) for key in self.action_keys}
        for key, chunk in actions.items():
            check_action(chunk, self.full_action_spec[key].shape)
        active = tensordict.get("_step", self._everyone).reshape(-1)
        with self._camera_off():
            step = functools.partial(self._step_once, actions)
            chunk = self._chunker.run(step, active, self.reward_spec.dtype)
        entries = chunk._asdict() | {"done": chunk.terminated | chunk.truncated}
        shaped = {key: x.reshape(*self.batch_size, -1) for key, x in entries.items()}
        return self._observations().update(shaped)

    def _step_once(self, actions: dict[NestedKey, Tensor], index: int, active: Tensor) -> Step:
        chosen = {key: chunk.select(self.ndim, index) for key, chunk in actions.items()}
        after = self._step_base(chosen, None if active.all() else active)
        self._current.update({key: x for key, x in after.items() if key not in ("reward", "_step")})
        terminated = after["terminated"]
        truncated = after["truncated"] if "truncated" in after else after["done"] & ~terminated
        success = self._config.terminate_on_success and after["success"].reshape(-1).bool()
        reward = after["reward"].reshape(-1)
        return Step(self._latest(), reward, terminated.reshape(-1), truncated.reshape(-1), success)

    def _step_base(self, actions: dict[NestedKey, Tensor], active: Tensor | None) -> Any:
        """The entries of the base env's "next"."""
        if type(self.base_env) is ModBotEnv:  # a subclass may have a step of its own
            return self.base_env.step_tensor(actions["action"], active)
        inputs = self._current.copy().update(actions)
        if active is not None:
            inputs.set("_step", active.view(self.batch_size))
        return self.base_env.step(inputs).get("next")

    def _restart(self, mask: Tensor) -> TensorDict:
        self._chunker.restart(mask.reshape(-1).nonzero()[:, 0], self._latest())
        return self._observations()

    def _latest(self) -> dict[Key, Tensor]:
        """What the histories take from the base env's last outputs."""
        return {
            key: self._film.pose()
            if self._film and key == _PIXELS
            else self._flat(self._current.get(key))
            for key in self._stacks
        }

    def _observations(self) -> TensorDict:
        outputs = TensorDict(batch_size=self.batch_size, device=self.device)
        for key, stack in self._chunker.observations().items():
            outputs.set(key, stack.view(*self.batch_size, *stack.shape[1:]))
        for key in self._text:
            outputs.set(key, self._current.get(key).clone())
        return outputs

    @property
    def _simulated(self) -> EnvBase:
        return self.base_env.base_env if isinstance(self.base_env, PerLegEnv) else self.base_env

    def _make_history(self, key: Key, spec: TensorSpec) -> History:
        if self._film and key == _PIXELS:
            return self._film
        example, deltas = self._flat(spec.zero()), self._stacks[key]
        if deltas == [0] and isinstance(self._simulated, ModBotEnv) and key[0] != TERMS:
            return Latest(example)
        return History(deltas, example)

    def _make_film(self) -> Film | None:
        """Frames can wait only if no transform reads them, and if each step has its own."""
        env = self._simulated
        if isinstance(env, MujocoEnv) and env.from_pixels and env.render_every == 1:
            return Film(self._stacks[_PIXELS], env)
        return None

    def _camera_off(self) -> contextlib.AbstractContextManager[None]:
        return self._film.camera_off() if self._film else contextlib.nullcontext()

    def _make_specs(self, specs: dict[Key, TensorSpec]) -> None:
        env, steps, batch = self.base_env, self._config.n_action_steps, self.batch_size
        observations, actions = (Composite(shape=batch, device=self.device) for _ in range(2))
        for key, deltas in self._stacks.items():
            observations[key] = self._repeated(specs[key], len(deltas))
        for key in self._text:
            observations[key] = specs[key].clone()
        numbers = functools.partial(Unbounded, device=self.device)
        flags = functools.partial(Binary, dtype=torch.bool, device=self.device)
        observations["rewards"] = numbers((*batch, steps), dtype=env.reward_spec.dtype)
        observations["dones"] = flags(shape=(*batch, steps))
        observations["n_env_steps"] = numbers((*batch, 1), dtype=torch.long)
        for key, spec in env.full_action_spec.items(True, True):
            actions[key] = self._repeated(spec, steps)
        self.observation_spec, self.action_spec = observations, actions
        self.reward_spec = numbers((*batch, 1), dtype=env.reward_spec.dtype)
        ends = {key: flags(shape=(*batch, 1)) for key in FLAGS}
        self.done_spec = Composite(ends, shape=batch, device=self.device)

    def _repeated(self, spec: TensorSpec, times: int) -> TensorSpec:
        return spec.unsqueeze(self.ndim).expand(*self.batch_size, times, *spec.shape[self.ndim :])

    def _flat(self, x: Tensor) -> Tensor:
        return x.reshape(self._count, *x.shape[self.ndim :])


def _path(key: str | Key) -> Key:
    return (key,) if isinstance(key, str) else key
