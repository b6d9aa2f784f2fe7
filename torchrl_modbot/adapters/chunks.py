"""`chunked`, for TorchRL and Gymnasium envs."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from torch import Tensor
from torchrl.envs import EnvBase

from ..envs.views.chunker import Aggregation, ChunkConfig, Chunker, Key, Step, is_annotation
from ..envs.views.chunks import ChunkedEnv
from ..envs.views.history import History


def chunked(
    env: EnvBase | gymnasium.Env,
    n_action_steps: int = 8,
    state_delta_indices: Sequence[int] | None = (0,),
    video_delta_indices: Sequence[int] = (0,),
    reward_aggregation: Aggregation = "sum",
    max_episode_steps: int | None = None,
    terminate_on_success: bool = False,
) -> Any:
    """Return an env of the same library whose step runs a chunk of actions.

    An env that ends in mid-chunk stops there. docs/interfaces.md lists the outputs.

    Args:
        n_action_steps: the chunk's length; ModBotEnv's actions become (N, n_action_steps, 18).
        state_delta_indices: the steps at which state is stacked, such as [-4, -2, 0], where 0 is
            the last one executed. None leaves the state out.
        video_delta_indices: the same for "pixels" and "video.*".
        reward_aggregation: how the rewards of the executed steps become the chunk's.
        max_episode_steps: a time limit beside the env's own, in the env's steps.
        terminate_on_success: ends an episode at the step whose "success" is true.
    """
    config = ChunkConfig(
        n_action_steps,
        state_delta_indices,
        video_delta_indices,
        reward_aggregation,
        max_episode_steps,
        terminate_on_success,
    )
    if isinstance(env, EnvBase):
        return ChunkedEnv(env, config)
    if isinstance(env, gymnasium.Env):
        return ChunkedGymEnv(env, config)
    raise TypeError(
        f"chunked needs a TorchRL env or a single Gymnasium env, got {type(env).__name__}; "
        "for a Gymnasium vector env, chunk each of its envs"
    )


class ChunkedGymEnv(gymnasium.Wrapper):
    """See `chunked`. To the `Chunker`, the env is a batch of one."""

    def __init__(self, env: gymnasium.Env, config: ChunkConfig) -> None:
        super().__init__(env)
        leaves = dict(_leaves(env.observation_space))
        text = [k for k, x in leaves.items() if isinstance(x, spaces.Text) or is_annotation(k)]
        self._text, stacks = text, config.stacks([key for key in leaves if key not in text])
        if odd := [key for key in stacks if leaves[key].shape is None]:
            raise ValueError(f"chunked can stack only arrays; {odd[0]} is {leaves[odd[0]]}")
        stacked = {key: batch_space(leaves[key], len(deltas)) for key, deltas in stacks.items()}
        self.observation_space = _nest(stacked | {key: leaves[key] for key in text}, spaces.Dict)
        self.action_space = batch_space(env.action_space, config.n_action_steps)

        self._stacked: dict[Key, Any] = stacked
        blank = {key: np.zeros(leaves[key].shape or ()) for key in stacks}
        histories = {key: History(stacks[key], x) for key, x in self._rows(blank).items()}
        self._chunker = Chunker(config, histories, 1)
        self._latest: dict[Key, Any] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._latest = dict(_leaves(observation))
        self._chunker.restart(torch.tensor([0]), self._rows(self._latest))
        return self._observation(), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The info is the last step's, with "rewards", "dones", "n_env_steps" and "infos"."""
        actions, infos = self._split(action), []

        def step_once(index: int, active: Tensor) -> Step:
            observation, reward, terminated, truncated, info = self.env.step(actions[index])
            self._latest = dict(_leaves(observation))
            infos.append(copy.deepcopy(info))  # an env may reuse its dict
            success = info.get("success", self._latest.get(("success",), False))
            flags = torch.tensor([[bool(np.any(x))] for x in (terminated, truncated, success)])
            rewards = torch.tensor([float(reward)], dtype=torch.float64)
            return Step(self._rows(self._latest), rewards, *flags)

        chunk = self._chunker.run(step_once, torch.tensor([True]), torch.float64)
        per_step = {"rewards": chunk.rewards[0].numpy(), "dones": chunk.dones[0].numpy()}
        info = infos[-1] | per_step | {"n_env_steps": int(chunk.n_env_steps), "infos": infos}
        flags = bool(chunk.terminated), bool(chunk.truncated)
        return self._observation(), float(chunk.reward), *flags, info

    def _split(self, chunk: Any) -> list[Any]:
        given = dict(_leaves(chunk))
        for key, space in _leaves(self.action_space):
            got = np.shape(given[key]) if key in given else "none"
            if space.shape is not None and got != space.shape:
                name = " ".join(("action", *key))
                raise ValueError(f"{name} must have shape {space.shape}, got {got}")
        return list(iterate(self.action_space, chunk))

    def _rows(self, entries: Mapping[Key, Any]) -> dict[Key, Tensor]:
        """The stacked entries as bytes (1, size), since torch lacks some of NumPy's dtypes."""
        rows = {}
        for key, space in self._stacked.items():
            row = np.array(entries[key], space.dtype, order="C").reshape(1, -1)
            rows[key] = torch.from_numpy(row.view(np.uint8))
        return rows

    def _observation(self) -> Any:
        entries = {key: self._latest[key] for key in self._text}
        for key, stack in self._chunker.observations().items():
            space = self._stacked[key]
            entries[key] = stack.numpy().view(space.dtype).reshape(space.shape)
        return _nest(entries, dict)


def _leaves(tree: Any, path: Key = ()) -> Iterator[tuple[Key, Any]]:
    """The entries of nested dicts or Dict spaces. Anything else is one entry with no name."""
    if isinstance(tree, Mapping | spaces.Dict):
        for name, branch in tree.items():
            yield from _leaves(branch, (*path, name))
    else:
        yield path, tree


def _nest(leaves: Mapping[Key, Any], node: Any) -> Any:
    """The inverse of `_leaves`, with `node` in place of dict."""
    if () in leaves:
        return leaves[()]
    branches: dict[str, dict[Key, Any]] = {}
    for path, leaf in leaves.items():
        branches.setdefault(path[0], {})[path[1:]] = leaf
    return node({name: _nest(branch, node) for name, branch in branches.items()})
