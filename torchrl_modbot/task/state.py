"""What reward and observation terms see. `_b` means the torso's frame and `_w` the world's."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .morphology import Morphology


@dataclass
class RobotState:
    """N robots after a control step. Terms must not write to these tensors.

    Joint 3 i + j is joint j (abd, hip, knee) of slot i; empty slots read zero.
    """

    qpos: Tensor  # (N, 25): position (m), quaternion (w, x, y, z), joint angles (rad)
    qvel: Tensor  # (N, 24): linear velocity_w (m/s), angular velocity_b, joint speeds (rad/s)
    torque: Tensor  # (N, 18), of the servos in the last physics step, N m
    command: Tensor  # (N, 3): vx, vy (m/s) and yaw rate (rad/s), in the torso's frame
    action: Tensor  # (N, 18), clipped, that led here; zero after a reset
    previous_action: Tensor  # (N, 18), the one before; for rewards only
    body: Morphology

    @property
    def height(self) -> Tensor:
        """(N,), of the torso's origin above the floor, m."""
        return self.qpos[:, 2]

    @cached_property
    def joint_offset(self) -> Tensor:
        """(N, 18), joint position minus STAND, rad."""
        return self.qpos[:, 7:] - self.body.stand

    @property
    def joint_velocity(self) -> Tensor:
        """(N, 18), rad/s."""
        return self.qvel[:, 6:]

    @cached_property
    def gravity_b(self) -> Tensor:
        """(N, 3), the unit vector that points down."""
        down = self.qpos.new_zeros(3, len(self.qpos))
        down[2] = -1
        return self._into_torso_frame(down)

    @cached_property
    def linear_velocity_b(self) -> Tensor:
        """(N, 3), of the torso's origin, m/s."""
        return self._into_torso_frame(self._root_velocity[:3])

    @cached_property
    def angular_velocity_b(self) -> Tensor:
        """(N, 3), rad/s."""
        return self._root_velocity[3:].T

    # Short vectors are kept as (components, N), on which torch is several times faster.

    @cached_property
    def _root_velocity(self) -> Tensor:
        return self.qvel[:, :6].T.contiguous()

    @cached_property
    def _orientation(self) -> tuple[Tensor, ...]:
        return self.qpos[:, 3:7].T.contiguous().split_with_sizes((1, 3))

    def _into_torso_frame(self, vector_w: Tensor) -> Tensor:
        """(3, N) to (N, 3). No matmul, which autocast and TF32 would round."""
        real, imag = self._orientation
        across = torch.linalg.cross(imag, vector_w, dim=0)
        turn = torch.linalg.cross(imag, across, dim=0).addcmul_(real, across, value=-1)
        return vector_w.add(turn, alpha=2).T
