"""What the observation manager and the sim2real preset cost in whole env steps.

python benchmarks/preset_speed.py
"""

from unittest import mock

import torch

from torchrl_modbot import preset_options, sample_bodies
from torchrl_modbot.bench.workloads import seconds_per_call, whole_steps
from torchrl_modbot.observations import ObservationManager
from torchrl_modbot.task import RobotState

NUM_ENVS = 4096


class HardCoded(ObservationManager):
    """The default 93 numbers as an env without a manager would compute them."""

    def read(self, robot: RobotState, memory: object) -> dict[str, torch.Tensor]:
        torso = robot.gravity_b, robot.angular_velocity_b * 0.25, robot.command
        joints = robot.joint_offset, robot.joint_velocity * 0.05, robot.action
        return {"observation": torch.cat([*torso, robot.body.description, *joints], dim=1)}


def main() -> None:
    bodies, threads = sample_bodies(1000), torch.get_num_threads()
    with mock.patch("torchrl_modbot.envs.modbot.ObservationManager", HardCoded):
        workloads = {"hard-coded observation": whole_steps(bodies, NUM_ENVS)}
    workloads["default"] = whole_steps(bodies, NUM_ENVS)
    workloads["sim2real"] = whole_steps(bodies, NUM_ENVS, **preset_options("sim2real"))
    seconds = seconds_per_call(workloads, seconds=3, rounds=15)
    print(f"{NUM_ENVS} envs, {threads} threads, some resetting at every step")
    for name, time in seconds.items():
        print(
            f"{name:23} {time * 1e3:5.2f} ms a step, {seconds['default'] / time:.2f}x the default"
        )


if __name__ == "__main__":
    main()
