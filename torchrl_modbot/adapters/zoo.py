"""One robot as a PettingZoo parallel env, with an agent for each leg."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv
from tensordict import TensorDictBase

from ..body.hardware import JOINT_NAMES
from ..envs.views.legs import per_leg
from .common import METADATA, Body, make_env, space_of

LEVELS = (-1.0, -0.5, 0.0, 0.5, 1.0)
# (125, 3): discrete action 25 i + 5 j + k is LEVELS i, j and k for abd, hip and knee.
_CHOICES = np.array(list(itertools.product(LEVELS, repeat=len(JOINT_NAMES))))

ByAgent = dict[str, Any]


def parallel_env(
    body: Body = "hexapod",
    *,
    continuous_actions: bool = True,
    render_mode: str | None = None,
    **options: Any,
) -> "LegsEnv":
    """The legs of `body` as agents, each named "leg_" and its slot.

    Args:
        body: a `BodySpec`, a name in `TEST_SET`, or a body file.
        continuous_actions: if false, an agent picks one of the `LEVELS` for each of its joints.
        options: those of `ModBotEnv`, such as `backend`, `seed` and `max_episode_steps`.
    """
    return LegsEnv(body, continuous_actions, render_mode, options)


class LegsEnv(ParallelEnv):
    """See `parallel_env`. The agents share one reward, and all end together."""

    metadata = METADATA | {"name": "modbot_v0"}

    def __init__(
        self, body: Body, continuous: bool, render_mode: str | None, options: Mapping[str, Any]
    ) -> None:
        self.modbot = make_env(body, render_mode, num_envs=1, **options)
        self.render_mode, self._continuous = render_mode, continuous
        self._legs = legs = per_leg(self.modbot)
        names = legs.group_map["agents"]
        self._slots = {names[slot]: slot for slot in self.modbot.bodies[0].slots}
        self.possible_agents = sorted(self._slots)
        self.agents: list[str] = []
        self._current: TensorDictBase | None = None

        local = legs.observation_spec["agents", "observation"][0]
        self.state_space = space_of(legs.observation_spec["state"])
        self.observation_spaces = {agent: space_of(local) for agent in self.possible_agents}
        self.action_spaces = {
            agent: spaces.Box(-1, 1, (len(JOINT_NAMES),), np.float32)
            if continuous
            else spaces.Discrete(len(_CHOICES))
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self._legs.set_seed(seed, static_seed=True)
        self._current, self.agents = self._legs.reset(), list(self.possible_agents)
        return self._observations(self._current), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if self._current is None or not self.agents:
            raise RuntimeError("no episode is running; call reset()")
        if set(actions) != set(self.agents):
            raise ValueError(f"step needs an action for each of {self.agents}, got {list(actions)}")
        inputs = self._legs.full_action_spec.zero()
        for agent, action in actions.items():
            inputs["agents", "action"][0, self._slots[agent]] = self._joints(agent, action)
        self._current = outputs = self._legs.step(inputs)["next"]

        rewards, terminations, truncations = (
            dict.fromkeys(self.agents, outputs[key].item())
            for key in ("reward", "terminated", "truncated")
        )
        infos: ByAgent = {agent: {} for agent in self.agents}
        if outputs["done"].item():
            self.agents = []
        return self._observations(outputs), rewards, terminations, truncations, infos

    def state(self) -> NDArray[Any]:
        if self._current is None:
            raise RuntimeError("there is no state yet; call reset()")
        return self._current["state"][0].numpy(force=True).copy()

    def render(self) -> NDArray[np.uint8] | None:
        return None if self.render_mode is None else self.modbot.render()[0].numpy(force=True)

    def close(self) -> None:
        self._legs.close()

    def _observations(self, outputs: TensorDictBase) -> ByAgent:
        local = outputs["agents", "observation"][0].numpy(force=True)
        return {agent: local[self._slots[agent]] for agent in self.possible_agents}

    def _joints(self, agent: str, action: Any) -> torch.Tensor:
        space = self.action_spaces[agent]
        valid = np.shape(action) == space.shape if self._continuous else space.contains(action)
        if not valid:
            raise ValueError(f"{agent}'s action must be from {space}, got {action!r}")
        return torch.tensor(np.array(action if self._continuous else _CHOICES[action]))
