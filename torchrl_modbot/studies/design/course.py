"""Walks many bodies through one list of commands.

`score` gives each env commands of its own, whose luck would outweigh most differences in build.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import qmc
from torch import Tensor

from ...body import BodySpec
from ...body.hardware import NUM_SLOTS
from ...envs.modbot.env import ModBotEnv
from ...evaluation.scores import STEPS, on_device
from ...policies.policy import Policy
from ...task import CommandRanges
from ...task.gait import energy
from ...task.rewards import velocity_error, yaw_error

Array = NDArray[np.float64]

SPRINT = (0.7, 0.0, 0.0)  # twice the fastest training command: top speed is how near a body gets
_POSE_EVERY = 23  # steps; a prime, so that the poses cover a gait's cycle


class Laps(NamedTuple):
    """Means over a course, one for each body."""

    velocity_error: Array  # m/s
    yaw_error: Array  # rad/s
    speed: Array  # m/s, along the command
    power: Array  # W
    falls: Array  # per env
    poses: NDArray[np.float32]  # (bodies, poses, 6, 3), rad


def task_course(envs: int, rng: np.random.Generator) -> Tensor:
    """(STEPS, envs, 3): commands that cover the default task's evenly, and change as often."""
    ranges = CommandRanges()
    count = 1 + round(STEPS * ranges.resample_probability)
    points = qmc.LatinHypercube(3, scramble=False, seed=rng).random(count * envs)
    commands = qmc.scale(points, *zip(ranges.vx, ranges.vy, ranges.yaw_rate, strict=True))
    return torch.as_tensor(commands).view(count, envs, 3)[torch.arange(STEPS) * count // STEPS]


def sprint_course(envs: int) -> Tensor:
    return torch.tensor(SPRINT).expand(STEPS // 2, envs, 3)


@torch.no_grad()
def run_course(
    policy: Policy,
    bodies: Sequence[BodySpec],
    course: Tensor,
    seed: int,
    backend: str = "fused",
    device: str = "cpu",
) -> Laps:
    """Each body gets an env for each column of `course` (steps, envs, 3)."""
    steps, envs, _ = course.shape
    env = ModBotEnv(
        backend=backend,
        device=device,
        num_envs=envs * len(bodies),
        bodies=bodies,
        seed=seed,
        command=course[0].repeat_interleave(len(bodies), dim=0),
        observations=policy.observations,
    )
    policy, course = on_device(policy, env.device), course.to(env.device)
    totals, poses = torch.zeros(5, env.num_envs, dtype=torch.float64, device=env.device), []
    with closing(env):
        current = env.reset()
        seen = env.robot.command
        for step, commands in enumerate(course):
            env.pin_command(commands.repeat_interleave(len(bodies), dim=0))
            outcome = env.step(policy(current))["next"]
            robot = env.robot
            robot.command, seen = seen, robot.command  # judged by the one that the policy saw
            heading = torch.nn.functional.normalize(robot.command[:, :2], dim=1)
            measures = [
                velocity_error(robot).norm(dim=1),
                yaw_error(robot).abs(),
                (robot.linear_velocity_b[:, :2] * heading).sum(1),
                energy(robot),
                steps * outcome["terminated"].view(-1),
            ]
            totals += torch.stack(measures)
            if step % _POSE_EVERY == 0:
                poses.append(robot.qpos[:, 7:].view(envs, len(bodies), NUM_SLOTS, -1))
            current = env.maybe_reset(outcome.exclude("reward"))
    velocity, yaw, speed, power, falls = totals.view(5, envs, -1).mean(1).cpu().numpy() / steps
    return Laps(velocity, yaw, speed, power, falls, torch.cat(poses).transpose(0, 1).cpu().numpy())
