"""How each robot differs from its nominal model in this episode."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from ..body.hardware import NUM_JOINTS


class Deviations(NamedTuple):
    """Zero means nominal, and empty slots are zero. A relative 0.1 is 10% more."""

    friction: Tensor  # (N, 1), relative
    payload_mass: Tensor  # (N, 1), kg
    payload_offset: Tensor  # (N, 3), from the plate's centre in the torso's frame, m
    action_latency: Tensor  # (N, 1), in whole control steps
    link_mass: Tensor  # (N, 18), relative, of the link that each joint moves
    servo_gain: Tensor  # (N, 18), relative
    joint_damping: Tensor  # (N, 18), relative
    torque_limit: Tensor  # (N, 18), relative
    joint_zero_offset: Tensor  # (N, 18): what the encoder reads less the true angle, rad
    dead_servo: Tensor  # (N, 18): 1 where the servo gives no torque
    locked_servo: Tensor  # (N, 18): 1 where the joint is jammed

    @classmethod
    def nominal(cls, count: int, dtype: torch.dtype, device: torch.device) -> Deviations:
        return cls(*(torch.zeros(count, w, dtype=dtype, device=device) for w in WIDTHS.values()))


PER_JOINT = Deviations._fields[4:]
WIDTHS = dict(zip(Deviations._fields, (1, 1, 3, 1, *[NUM_JOINTS] * len(PER_JOINT)), strict=True))
