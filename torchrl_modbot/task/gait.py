"""Reward terms that shape the gait. All are off until they are given a weight."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..body.hardware import NUM_SLOTS, SUBSTEPS, TIMESTEP
from .state import RobotState

STEP_HEIGHT = 0.02  # m


@dataclass(frozen=True)
class FootAirTime:
    """At each touchdown, the swing's length less `shortest`, counted up to `longest` (seconds).

    So short hops cost and real steps pay. It is zero at a zero command.
    """

    shortest: float = 0.1
    longest: float = 0.3

    def reset(self, robot: RobotState) -> Tensor:
        """Each foot's time in the air so far, (N, 6)."""
        return robot.qpos.new_zeros(len(robot.qpos), NUM_SLOTS)

    def __call__(self, robot: RobotState, air_time: Tensor) -> tuple[Tensor, Tensor]:
        legs = robot.legs
        landed = legs.foot_contact & (air_time > 0)
        pay = (air_time.clamp(max=self.longest) - self.shortest).mul_(landed).sum(1)
        air_time = (legs.foot_height > 0) * (air_time + TIMESTEP * SUBSTEPS)
        return pay.mul_(_told_to_move(robot)), air_time


def foot_slip(robot: RobotState) -> Tensor:
    """The squared horizontal speed of the feet on the floor, summed; (m/s)^2."""
    return _squared_foot_speed(robot).mul_(robot.legs.foot_contact).sum(1)


def foot_drag(robot: RobotState) -> Tensor:
    """Each foot's horizontal speed times the share of STEP_HEIGHT that it lacks, summed; m/s."""
    lack = (1 - robot.legs.foot_height / STEP_HEIGHT).clamp_(0, 1)
    return _squared_foot_speed(robot).sqrt_().mul_(lack).sum(1)


def knee_contact(robot: RobotState) -> Tensor:
    """How many knees touch the floor."""
    return robot.legs.knee_contact.sum(1, dtype=robot.qpos.dtype)


def energy(robot: RobotState) -> Tensor:
    """The servos' mechanical power, with none recovered in braking; W."""
    return (robot.torque * robot.joint_velocity).abs_().sum(1)


def quiet_standing(robot: RobotState) -> Tensor:
    """At a zero command, the joints' speeds, summed; rad/s."""
    return robot.joint_velocity.abs().sum(1).masked_fill_(_told_to_move(robot), 0)


def _squared_foot_speed(robot: RobotState) -> Tensor:
    x, y, _ = robot.legs.foot_velocity_w.unbind(-1)
    return torch.addcmul(x * x, y, y)


def _told_to_move(robot: RobotState) -> Tensor:
    return robot.command.abs().sum(1) > 0


GAIT_TERMS = {
    "foot_air_time": FootAirTime(),
    "foot_slip": foot_slip,
    "foot_drag": foot_drag,
    "knee_contact": knee_contact,
    "energy": energy,
    "quiet_standing": quiet_standing,
}
