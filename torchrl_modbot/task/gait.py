"""Reward terms that shape the gait. All are off until they are given a weight."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..body.hardware import NUM_SLOTS, SUBSTEPS, TIMESTEP
from .state import RobotState

STEP_HEIGHT = 0.025  # m
CROUCH = -0.3  # rad, of the hips from STAND


@dataclass(frozen=True)
class FootAirTime:
    """How many feet are in mid-swing: off the floor for `shortest` to `longest` seconds so far.

    A foot lower than `height` counts in proportion, so a shuffle earns little, and a foot that
    stays up earns nothing more. It is zero at a zero command.
    """

    shortest: float = 0.03  # s
    longest: float = 0.25  # s
    height: float = 0.02  # m

    def reset(self, robot: RobotState) -> Tensor:
        """Each foot's time in the air so far, (N, 6)."""
        return robot.qpos.new_zeros(len(robot.qpos), NUM_SLOTS)

    def __call__(self, robot: RobotState, air_time: Tensor) -> tuple[Tensor, Tensor]:
        clearance = robot.legs.foot_height
        air_time = (clearance > 0) * (air_time + TIMESTEP * SUBSTEPS)
        swinging = (air_time > self.shortest) & (air_time < self.longest)
        feet = (clearance / self.height).clamp_(0, 1).mul_(swinging).sum(1)
        return feet.mul_(robot.told_to_move), air_time


def foot_rhythm(robot: RobotState) -> Tensor:
    """How far the feet are from their clocks' heights, in STEP_HEIGHTs, averaged over the legs.

    A foot is due to rise and fall as the positive half of its sine, and at a zero command to stay
    down. The policy needs the observation term `gait_clock` to follow it.
    """
    due = robot.gait_clock[..., 0].clamp(min=0).mul_(robot.told_to_move.unsqueeze(1))
    height = robot.legs.foot_height.clamp(min=0).div_(STEP_HEIGHT)
    return height.sub_(due).abs_().sum(1).div_(robot.body.leg("present").sum(1))


def foot_slip(robot: RobotState) -> Tensor:
    """The squared horizontal speed of the feet on the floor, summed; (m/s)^2."""
    x, y, _ = robot.legs.foot_velocity_w.unbind(-1)
    return torch.addcmul(x * x, y, y).mul_(robot.legs.foot_contact).sum(1)


def low_stance(robot: RobotState) -> Tensor:
    """The hips' mean offset less CROUCH, squared; rad^2. A low, wide robot is hard to push over."""
    hips = robot.joint_offset[:, 1::3].sum(1)
    return hips.div_(robot.body.leg("present").sum(1)).sub_(CROUCH).square_()


def knee_contact(robot: RobotState) -> Tensor:
    """How many knees touch the floor."""
    return robot.legs.knee_contact.sum(1, dtype=robot.qpos.dtype)


def energy(robot: RobotState) -> Tensor:
    """The servos' mechanical power, with none recovered in braking; W."""
    return (robot.torque * robot.joint_velocity).abs_().sum(1)


def quiet_standing(robot: RobotState) -> Tensor:
    """At a zero command, the joints' speeds, summed; rad/s."""
    return robot.joint_velocity.abs().sum(1).masked_fill_(robot.told_to_move, 0)


GAIT_TERMS: Mapping[str, Callable[..., Any]] = {
    "foot_air_time": FootAirTime(),
    "foot_rhythm": foot_rhythm,
    "foot_slip": foot_slip,
    "low_stance": low_stance,
    "knee_contact": knee_contact,
    "energy": energy,
    "quiet_standing": quiet_standing,
}
