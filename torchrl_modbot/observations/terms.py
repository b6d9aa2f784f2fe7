"""The built-in observation terms. Each maps a RobotState to (N, width), in SI units."""

from collections.abc import Callable
from typing import TypeVar

from torch import Tensor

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
    """Joint position minus STAND (18)."""
    return robot.joint_offset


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


def linear_velocity(robot: RobotState) -> Tensor:
    """Velocity of the torso's origin in the torso frame (3). A real robot cannot sense it."""
    return robot.linear_velocity_b
