"""Scores a deterministic policy on the default task, body by body."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import scipy.special
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import checks
from ..body import BodySpec
from ..body import hardware as hw
from ..envs.modbot.env import ModBotEnv
from ..envs.modbot.pool import as_pool
from ..policies.policy import Policy
from .walking import Controller, Step, walk

STEPS = 500
SEED = 2**62  # far from any seed that training is given
_GRAVITY = 9.81  # m / s^2


@dataclass(frozen=True)
class Scores:
    """One number per body in each array."""

    bodies: Sequence[BodySpec]
    velocity_error: NDArray[np.float64]  # m/s
    yaw_error: NDArray[np.float64]  # rad/s
    reward: NDArray[np.float64]  # per step
    cost_of_transport: NDArray[np.float64]  # servo work / (weight x distance along the command)
    saturation: NDArray[np.float64]  # the share of time that a servo is at its torque limit
    fallen: NDArray[np.float64]  # episodes that ended in a fall
    episodes: NDArray[np.float64]

    @property
    def falls(self) -> NDArray[np.float64]:
        """The share of episodes that ended in a fall."""
        return self.fallen / self.episodes

    def select(self, rows: Sequence[int] | NDArray[np.intp]) -> Scores:
        arrays = {key: x[rows] for key, x in vars(self).items() if key != "bodies"}
        return Scores([self.bodies[row] for row in rows], **arrays)

    def summary(self) -> dict[str, float]:
        """The headline figures over all bodies."""
        return {
            "velocity_error": float(self.velocity_error.mean()),
            "yaw_error": float(self.yaw_error.mean()),
            "falls": float(self.fallen.sum() / self.episodes.sum()),
            "reward": float(self.reward.mean()),
        }


def half_interval(values: NDArray[np.float64]) -> float:
    """Half the width of the 95% confidence interval of the mean, by Student's t."""
    if len(values) < 2 or not np.isfinite(values).all():
        return float("nan")
    return float(
        scipy.special.stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5
    )


def stand_still(observation: Tensor) -> Tensor:
    """The baseline, which earns most of the reward."""
    return observation.new_zeros(len(observation), hw.NUM_JOINTS)


@torch.no_grad()
def score(
    policy: Controller,
    bodies: BodySpec | Sequence[BodySpec],
    *,
    backend: str = "mujoco",
    repeats: int = 1,
    steps: int = STEPS,
    seed: int = SEED,
    on_step: Callable[[Step], None] = lambda step: None,
    **env_options: Any,
) -> Scores:
    """Run each body in `repeats` envs for `steps` steps, restarting any that falls.

    `env_options` are those of `ModBotEnv`. The policy runs on their `device`. `on_step` is shown
    each step, for measures of your own.
    """
    bodies, repeats = as_pool(bodies), checks.integer("repeats", repeats, 1)
    steps = checks.integer("steps", steps, 1)
    if isinstance(policy, Policy) and "observations" not in env_options:
        env_options["observations"] = policy.observations
    count = len(bodies) * repeats
    env = ModBotEnv(backend=backend, num_envs=count, bodies=bodies, seed=seed, **env_options)
    with closing(env):
        totals = _totals(islice(walk(env, policy), steps), on_step)
    sums = {key: x.view(repeats, -1).sum(0).numpy(force=True) for key, x in totals.items()}
    samples = steps * repeats
    weight = _GRAVITY * np.array([body.mass for body in bodies])
    joints = len(hw.JOINT_NAMES) * np.array([len(body.legs) for body in bodies])
    transport = weight * sums["speed"]
    return Scores(
        bodies,
        velocity_error=sums["velocity_error"] / samples,
        yaw_error=sums["yaw_error"] / samples,
        reward=sums["reward"] / samples,
        cost_of_transport=np.divide(
            sums["power"], transport, out=np.full(len(bodies), np.inf), where=transport > 0
        ),
        saturation=sums["saturated"] / (samples * joints),
        fallen=sums["fallen"],
        episodes=sums["episodes"],
    )


def _totals(steps: Iterable[Step], on_step: Callable[[Step], None]) -> dict[str, Tensor]:
    """Each measure summed over the steps, and how many "episodes" had a step; (N,)."""
    totals: dict[str, Tensor] = {}
    for step in steps:
        on_step(step)
        for key, value in (step.measures() | {"done": step.done}).items():
            totals[key] = value.double() + totals.get(key, 0)
    totals["episodes"] = totals.pop("done") + ~step.done
    return totals
