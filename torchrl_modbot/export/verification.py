"""Compares an exported file with the torch policy, while the file drives the simulated robot."""

from contextlib import closing

import numpy as np
import onnxruntime
import torch

from ..body import BodySpec
from ..envs.modbot.env import ModBotEnv
from ..policies.policy import Policy
from ..task import CommandRanges
from ..task.actions import ACTION_SCALE
from .controller import INPUTS, OUTPUTS

_ENVS, _STEPS, _EPISODE_STEPS = 8, 80, 50  # past two gait cycles, and a second start
_COMMANDS = CommandRanges(resample_probability=0.05, standing_probability=0.2)


@torch.no_grad()
def largest_difference(model: bytes, policy: Policy, body: BodySpec) -> float:
    """Of any joint target, rad. The file gets raw readings; the policy, the env's observations."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    state = np.zeros((_ENVS, session.get_inputs()[-1].shape[1]), np.float32)
    scale, differences = torch.tensor(ACTION_SCALE * len(body.legs)), []
    env = ModBotEnv(
        backend="mujoco",
        num_envs=_ENVS,
        bodies=body,
        seed=0,
        commands=_COMMANDS,
        observations=policy.observations,
        max_episode_steps=_EPISODE_STEPS,
    )
    with closing(env):
        current = env.reset()
        own = env.robot.body.joint_mask[0] > 0
        for _ in range(_STEPS):
            robot = env.robot
            joints = robot.qpos[:, 7:][:, own], robot.joint_velocity[:, own]
            readings = robot.gravity_b, robot.angular_velocity_b, robot.command, *joints
            inputs = [*(x.contiguous().numpy() for x in readings), state]
            targets, state = session.run(OUTPUTS, dict(zip(INPUTS, inputs, strict=True)))

            offsets = torch.from_numpy(targets) - robot.body.stand[:, own]
            action = policy(current["observation"])
            differences.append((offsets - scale * action[:, own]).abs().max())
            action[:, own] = offsets / scale
            outcome = env.step(current.set("action", action))["next"]
            state[outcome["done"].view(-1).numpy()] = 0
            current = env.maybe_reset(outcome.exclude("reward"))
    return float(torch.stack(differences).max())
