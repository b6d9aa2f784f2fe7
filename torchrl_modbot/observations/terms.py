"""The built-in observation terms. Each maps a RobotState to (N, width), in SI units."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from .. import checks
from ..task.deviations import PER_JOINT, Deviations
from ..task.state import RobotState

Term = TypeVar("Term", bound=Callable[..., Tensor])


def per_slot(term: Term) -> Term:
    """Mark a term whose width is six equal parts, one for each slot, and zero for an empty one."""
    vars(term)["per_slot"] = True
    return term


def gravity(robot: RobotState) -> Tensor:
    """Gravity's direction in the torso frame (3)."""
    return robot.gravity_b


def gyro(robot: RobotState) -> Tensor:
    """Angular velocity in the torso frame (3)."""
    return robot.angular_velocity_b


def command(robot: RobotState) -> Tensor:
    """vx, vy and yaw rate (3)."""
    return robot.command


@per_slot
def morphology(robot: RobotState) -> Tensor:
    """Per slot [present, cos, sin, thigh / 0.1, shin / 0.1] (30)."""
    return robot.body.description


@per_slot
def joint_pos(robot: RobotState) -> Tensor:
    """Joint position minus STAND, as the encoders read it (18)."""
    if robot.deviations is None:
        return robot.joint_offset
    return robot.joint_offset + robot.deviations.joint_zero_offset


@per_slot
def joint_vel(robot: RobotState) -> Tensor:
    """Joint velocity (18)."""
    return robot.joint_velocity


@per_slot
def last_action(robot: RobotState) -> Tensor:
    """The previous clipped action (18)."""
    return robot.action


@per_slot
def joint_mask(robot: RobotState) -> Tensor:
    """1 where a joint exists (18)."""
    return robot.body.joint_mask


@per_slot
def gait_clock(robot: RobotState) -> Tensor:
    """Per slot [sin, cos] of the leg's clock; zero at a zero command (12)."""
    return robot.gait_clock.flatten(1) * robot.told_to_move.to(robot.qpos.dtype).unsqueeze(1)


def linear_velocity(robot: RobotState) -> Tensor:
    """Velocity of the torso's origin in the torso frame (3). A real robot cannot sense it."""
    return robot.linear_velocity_b


def height(robot: RobotState) -> Tensor:
    """Of the torso's origin above the floor (1)."""
    return robot.height.unsqueeze(1)


@per_slot
def foot_contact(robot: RobotState) -> Tensor:
    """1 where a foot touches the floor (6)."""
    return robot.legs.foot_contact


@per_slot
def foot_height(robot: RobotState) -> Tensor:
    """Of each foot's lowest point above the floor (6)."""
    return robot.legs.foot_height


@per_slot
def torque(robot: RobotState) -> Tensor:
    """Of the servos, in the last physics step (18)."""
    return robot.torque


@per_slot
def leg_description(robot: RobotState) -> Tensor:
    """Per slot [present, port angle, port radius, thigh, shin, link mass scale] (36)."""
    return robot.body.legs.flatten(1)


def plate_mass(robot: RobotState) -> Tensor:
    """Without any payload (1)."""
    return robot.body.plate_mass.unsqueeze(1)


def robot_deviations(robot: RobotState) -> Tensor:
    """Randomised friction, payload mass, payload offset and action latency; 0 is nominal (6)."""
    own = _deviations(robot)
    return torch.cat([own.friction, own.payload_mass, own.payload_offset, own.action_latency], 1)


@per_slot
def joint_deviation(robot: RobotState, name: str) -> Tensor:
    """One of the per-joint `Deviations`, such as "servo_gain"; 0 is nominal (18)."""
    checks.one_of("joint deviation", name, PER_JOINT)
    return getattr(_deviations(robot), name)


def _deviations(robot: RobotState) -> Deviations:
    qpos = robot.qpos
    return robot.deviations or Deviations.nominal(len(qpos), qpos.dtype, qpos.device)


BY_NAME: dict[str, Callable[..., Tensor]] = {
    name: func
    for name, func in globals().items()
    if getattr(func, "__module__", None) == __name__ and callable(func)
    if func not in (per_slot, _deviations)
}
"""All that a stored policy can ask for."""
