"""The rules of action chunks, on plain tensors. The TorchRL and Gymnasium views both use them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from ... import checks
from ...rowwise import Rowwise
from .history import History

MAX_CHUNK_STEPS = MAX_LOOK_BACK = 4096
_SHORT_CHUNK_STEPS = 16  # for a longer chunk, compiling its summary would not pay

Aggregation = Literal["sum", "mean", "max", "min"]
Key = tuple[str, ...]  # the path of an entry in nested observations

# From rewards (N, T) that are zero where a step was not executed (N, T), to (N,).
_AGGREGATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "sum": lambda rewards, executed: rewards.sum(1),
    "mean": lambda rewards, executed: rewards.sum(1) / executed.sum(1),
    "max": lambda rewards, executed: rewards.where(executed, -torch.inf).amax(1),
    "min": lambda rewards, executed: rewards.where(executed, torch.inf).amin(1),
}


@dataclass(frozen=True)
class ChunkConfig:
    """The arguments of `chunked`."""

    n_action_steps: int
    state_delta_indices: Sequence[int] | None
    video_delta_indices: Sequence[int]
    reward_aggregation: Aggregation
    max_episode_steps: int | None
    terminate_on_success: bool

    def __post_init__(self) -> None:
        checks.integer("n_action_steps", self.n_action_steps, 1, MAX_CHUNK_STEPS)
        if self.state_delta_indices is not None:
            _check_deltas("state_delta_indices", self.state_delta_indices)
        _check_deltas("video_delta_indices", self.video_delta_indices)
        checks.one_of("reward_aggregation", self.reward_aggregation, _AGGREGATIONS)
        if self.max_episode_steps is not None:
            checks.integer("max_episode_steps", self.max_episode_steps, 1)

    def stacks(self, keys: Sequence[Key]) -> dict[Key, list[int]]:
        """The delta indices of each of these entries, less those that are left out."""
        wanted = {
            key: self.video_delta_indices if _is_video(key) else self.state_delta_indices
            for key in keys
        }
        stacks = {key: list(map(int, x)) for key, x in wanted.items() if x is not None}
        if self.state_delta_indices is None and not stacks:
            raise ValueError(
                'state_delta_indices=None keeps only pixels, and this env has no "pixels" or '
                '"video.*" entry; build it with from_pixels=True'
            )
        return stacks


class Step(NamedTuple):
    """What one step of N envs gave. All but the observations are (N,)."""

    observations: Mapping[Key, Tensor]
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    success: Tensor | bool


class Chunk(NamedTuple):
    """What a chunk of T actions gave."""

    reward: Tensor  # (N,), over the executed steps
    terminated: Tensor  # (N,)
    truncated: Tensor  # (N,)
    rewards: Tensor  # (N, T), zero after the episode's end
    dones: Tensor  # (N, T), true from the episode's last step on
    n_env_steps: Tensor  # (N,)


class Chunker:
    """Runs chunks in `count` envs, and keeps a history of each stacked entry."""

    def __init__(
        self,
        config: ChunkConfig,
        histories: Mapping[Key, History],
        count: int,
        device: torch.device | None = None,
    ) -> None:
        self._config, self._histories = config, histories
        self._age = torch.zeros(count, dtype=torch.long, device=device)
        self._terminated = torch.zeros_like(self._age, dtype=torch.bool)
        self._truncated = torch.zeros_like(self._terminated)
        self._tally = Rowwise(self._take_step, native=self._age.is_cpu)
        is_short = config.n_action_steps <= _SHORT_CHUNK_STEPS
        self._summary = Rowwise(self._summarise, native=self._age.is_cpu and is_short)

    def restart(self, env_ids: Tensor, observations: Mapping[Key, Tensor]) -> None:
        """Begin new episodes in `env_ids`, with their rows of `observations` (N, ...)."""
        self._age, self._terminated, self._truncated = (
            x.index_fill(0, env_ids, 0) for x in (self._age, self._terminated, self._truncated)
        )
        for key, history in self._histories.items():
            history.start(env_ids, observations[key])

    def observations(self) -> dict[Key, Tensor]:
        """Each entry as a tensor (N, deltas, ...)."""
        return {key: history.read(self._age) for key, history in self._histories.items()}

    def run(self, step: Callable[[int, Tensor], Step], active: Tensor, dtype: torch.dtype) -> Chunk:
        """Call `step(index, active)` for each action, until no env (N,) is `active` any more."""
        rewards = active.new_zeros(len(active), self._config.n_action_steps, dtype=dtype)
        age_before = self._age
        for index in range(self._config.n_action_steps):
            if not active.any():
                break
            outcome = step(index, active)
            episodes = self._age, self._terminated, self._truncated
            episodes, rewards[:, index], going_on = self._tally(episodes, active, *outcome[1:])
            self._age, self._terminated, self._truncated = episodes
            for key, history in self._histories.items():
                history.record(outcome.observations[key], self._age, active)
            active = going_on
        summary = self._summary(rewards, self._age, age_before, self._terminated, self._truncated)
        return Chunk(rewards=rewards, **summary)

    def _summarise(
        self, rewards: Tensor, age: Tensor, start: Tensor, terminated: Tensor, truncated: Tensor
    ) -> dict[str, Tensor]:
        """The other fields of the `Chunk` that began at the age `start`."""
        counts = age - start
        numbers = torch.arange(1, rewards.shape[1] + 1, device=counts.device)
        reward = _AGGREGATIONS[self._config.reward_aggregation](rewards, numbers <= counts[:, None])
        return {
            "reward": reward.where(counts > 0, 0),
            "terminated": terminated.clone(),
            "truncated": truncated.clone(),
            "dones": (terminated | truncated)[:, None] & (numbers >= counts[:, None]),
            "n_env_steps": counts,
        }

    def _take_step(
        self,
        episodes: tuple[Tensor, Tensor, Tensor],
        active: Tensor,
        reward: Tensor,
        terminated: Tensor,
        truncated: Tensor,
        success: Tensor | bool,
    ) -> tuple[tuple[Tensor, Tensor, Tensor], Tensor, Tensor]:
        """Each env's age and flags after a step, its reward, and whether it goes on."""
        age = episodes[0] + active
        if self._config.terminate_on_success:
            terminated = terminated | success
        if self._config.max_episode_steps is not None:
            truncated = truncated | (age >= self._config.max_episode_steps)
        flags = terminated.where(active, episodes[1]), truncated.where(active, episodes[2])
        return (age, *flags), reward.where(active, 0), active & ~(terminated | truncated)


def is_annotation(key: Key) -> bool:
    """Such entries pass through unstacked, as all text does."""
    return ".".join(key).startswith("annotation.")


def _is_video(key: Key) -> bool:
    return ".".join(key).startswith("video.") or key[-1:] == ("pixels",)


def _check_deltas(name: str, deltas: Sequence[int]) -> None:
    if not hasattr(deltas, "__len__"):
        raise ValueError(f"{name} must be a list such as [-4, -2, 0], got {deltas!r}")
    values = [checks.integer(f"each of {name}", x, -MAX_LOOK_BACK, 0) for x in deltas]
    gaps = {later - earlier for earlier, later in pairwise(values)}
    if values[-1:] != [0] or len(gaps) > 1 or 0 in gaps:
        raise ValueError(f"{name} must rise evenly and end at 0, like [-4, -2, 0]; got {values}")
