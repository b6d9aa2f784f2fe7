"""Where the knees and feet are, from the joint angles alone, so that all backends agree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.distributions.utils import lazy_property  # `cached_property` stops `torch.compile`

from ..body.hardware import CONTACT_RADIUS, NUM_SLOTS
from .frames import cross, rotate

if TYPE_CHECKING:
    from .state import RobotState


class Legs:
    """The centres of the contact spheres, slot by slot. Empty slots read zero.

    Private tensors are (6, N) or (3, 6, N); see `frames`.
    """

    def __init__(self, robot: RobotState) -> None:
        # Not the robot itself: a reference cycle would leave these tensors to the collector.
        self._qpos, self._qvel, self._rotation = robot.qpos, robot.qvel, robot.rotation
        self._present, port, radius, thigh, shin, _ = robot.body.legs.permute(2, 1, 0).contiguous()
        abd, hip, knee = _by_joint(robot.qpos[:, 7:])
        heading, pitch = port + abd, hip + knee
        self._port = radius * port.cos(), radius * port.sin()
        self._outward = heading.cos(), heading.sin()
        # Each link as (outward, up), in the vertical plane of its leg.
        self._thigh = hip.cos().mul_(thigh), hip.sin().mul_(thigh).neg_()
        self._shin = pitch.sin().mul_(shin).neg_(), pitch.cos().mul_(shin).neg_()
        self._leg = self._thigh[0] + self._shin[0], self._thigh[1] + self._shin[1]

    @lazy_property
    def foot_position_w(self) -> Tensor:
        """(N, 6, 3), m."""
        position = rotate(self._rotation, self._foot_b) + self._qpos[:, :3].T.unsqueeze(1)
        return (position * self._present).permute(2, 1, 0)

    @lazy_property
    def foot_velocity_w(self) -> Tensor:
        """(N, 6, 3), m/s."""
        (cos, sin), (shin_out, shin_up) = self._outward, self._shin
        abd, hip, knee = _by_joint(self._qvel[:, 6:])
        reach, rise = self._leg
        outward, sideways = rise * hip + shin_up * knee, reach * abd
        up = -(reach * hip + shin_out * knee)
        own = torch.stack([outward * cos - sideways * sin, outward * sin + sideways * cos, up])
        linear_w, angular_b = self._qvel[:, :6].T.contiguous().unsqueeze(1).chunk(2)
        velocity = rotate(self._rotation, own.add_(cross(angular_b, self._foot_b))).add_(linear_w)
        return velocity.mul_(self._present).permute(2, 1, 0)

    @lazy_property
    def foot_height(self) -> Tensor:
        """(N, 6), of the foot's lowest point above the floor, m."""
        return self._clearance(self._foot_b)

    @lazy_property
    def foot_contact(self) -> Tensor:
        """(N, 6) bool: the foot reaches into the floor, which is when MuJoCo lists a contact."""
        return self.foot_height < 0

    @lazy_property
    def knee_contact(self) -> Tensor:
        """(N, 6) bool."""
        return self._clearance(self._point_b(*self._thigh)) < 0

    @lazy_property
    def _foot_b(self) -> Tensor:
        return self._point_b(*self._leg)

    def _point_b(self, outward: Tensor, up: Tensor) -> Tensor:
        x, y = (p.addcmul(axis, outward) for p, axis in zip(self._port, self._outward, strict=True))
        return torch.stack([x, y, up])

    def _clearance(self, centre_b: Tensor) -> Tensor:
        above_torso = rotate(self._rotation[2:], centre_b)[0]
        return above_torso.add_(self._qpos[:, 2] - CONTACT_RADIUS).mul_(self._present).T


def _by_joint(values: Tensor) -> Tensor:
    """(N, 18) to (3, 6, N)."""
    return values.unflatten(1, (NUM_SLOTS, -1)).permute(2, 1, 0).contiguous()
