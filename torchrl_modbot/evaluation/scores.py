"""Scores a deterministic policy on the default task, body by body."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy.special
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .. import checks
from ..body import BodySpec
from ..body import hardware as hw
from ..envs.modbot.env import ModBotEnv
from ..envs.modbot.pool import as_pool
from ..policies.policy import Policy
from ..task import RobotState
from ..task.rewards import velocity_error, yaw_error

STEPS = 500
SEED = 2**62  # far from any seed that training is given
_GRAVITY = 9.81  # m / s^2
_SATURATED = 0.99 * hw.SERVO_TORQUE_LIMIT

Controller = Callable[[Tensor], Tensor]  # observations (N, k) to actions (N, 18)
AnyController = TypeVar("AnyController", bound=Controller)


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


def on_device(policy: AnyController, device: torch.device) -> AnyController:
    """A copy on `device`, if `policy` has weights elsewhere. The caller's own does not move."""
    if isinstance(policy, nn.Module) and any(x.device != device for x in policy.parameters()):
        return copy.deepcopy(policy).to(device)
    return policy


@torch.no_grad()
def score(
    policy: Controller,
    bodies: BodySpec | Sequence[BodySpec],
    *,
    backend: str = "mujoco",
    repeats: int = 1,
    steps: int = STEPS,
    seed: int = SEED,
    **env_options: Any,
) -> Scores:
    """Run each body in `repeats` envs for `steps` steps, restarting any that falls.

    `env_options` are those of `ModBotEnv`. The policy runs on their `device`.
    """
    bodies, repeats = as_pool(bodies), checks.integer("repeats", repeats, 1)
    steps = checks.integer("steps", steps, 1)
    if isinstance(policy, Policy) and "observations" not in env_options:
        env_options["observations"] = policy.observations
    count = len(bodies) * repeats
    env = ModBotEnv(backend=backend, num_envs=count, bodies=bodies, seed=seed, **env_options)
    try:
        totals = _run(env, on_device(policy, env.device), steps)
    finally:
        env.close()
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
        episodes=sums["started"],
    )


def _run(env: ModBotEnv, policy: Controller, steps: int) -> dict[str, Tensor]:
    """Each measure summed over the steps, (N,)."""
    totals: dict[str, Tensor] = {}
    current = env.reset()
    started = torch.ones_like(current["done"])
    for _ in range(steps):
        command = env.robot.command  # the one that the policy sees; a step may redraw it
        outcome = env.step(current.set("action", policy(current["observation"])))["next"]
        robot = env.robot
        robot.command = command
        events = {"reward": outcome["reward"], "fallen": outcome["terminated"], "started": started}
        for key, value in (_measure(robot) | events).items():
            totals[key] = value.view(-1).double() + totals.get(key, 0)
        started = outcome["done"]
        current = env.maybe_reset(outcome.exclude("reward"))
    return totals


def _measure(robot: RobotState) -> dict[str, Tensor]:
    heading = torch.nn.functional.normalize(robot.command[:, :2], dim=1)
    return {
        "velocity_error": velocity_error(robot).norm(dim=1),
        "yaw_error": yaw_error(robot).abs(),
        "speed": (robot.linear_velocity_b[:, :2] * heading).sum(1),
        "power": (robot.torque * robot.joint_velocity).abs().sum(1),
        "saturated": (robot.torque.abs() >= _SATURATED).sum(1),
    }
