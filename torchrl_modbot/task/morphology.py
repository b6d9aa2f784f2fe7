"""Bodies as tensors over the six slots. Empty slots are zero throughout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..body import BodySpec
from ..body.hardware import JOINT_NAMES, NUM_JOINTS, NUM_SLOTS, STAND

LEG_FIELDS = ("present", "port_angle", "port_radius", "thigh", "shin", "link_mass_scale")
_LENGTH_UNIT = 0.1  # m


class Morphology(NamedTuple):
    """One row for each of N bodies."""

    legs: Tensor  # (N, 6, 6): LEG_FIELDS, in metres and radians
    plate_mass: Tensor  # (N,), kg
    joint_mask: Tensor  # (N, 18): 1 where the joint exists
    stand: Tensor  # (N, 18), rad
    description: Tensor  # (N, 30): per slot [present, cos, sin, thigh / 0.1, shin / 0.1]
    gait_phase: Tensor  # (N, 6): how far each leg is ahead of the first in the gait's cycle, rad

    @classmethod
    def of(cls, bodies: Sequence[BodySpec], dtype: torch.dtype, device: torch.device) -> Morphology:
        table = np.zeros((len(bodies), NUM_SLOTS, len(LEG_FIELDS)))
        for row, body in zip(table, bodies, strict=True):
            for slot, leg in zip(body.slots, body.legs, strict=True):
                lengths = leg.port_radius, leg.thigh, leg.shin
                row[slot] = 1, np.radians(leg.port_angle_deg), *lengths, leg.link_mass_scale
        present, angle, _, thigh, shin, _ = np.moveaxis(table, -1, 0)
        direction = present * np.cos(angle), present * np.sin(angle)
        description = np.stack([present, *direction, thigh / _LENGTH_UNIT, shin / _LENGTH_UNIT], -1)
        joint_mask = present.repeat(len(JOINT_NAMES), axis=1)
        # Neighbours get as near to opposite phases as closes the ring: a trot, a tripod or a wave.
        count, rank = present.sum(1, keepdims=True), present.cumsum(1) - 1
        gait_phase = present * 2 * np.pi * (rank * (count // 2) % count) / count
        fields = (
            table,
            np.array([body.plate_mass for body in bodies]),
            joint_mask,
            np.where(joint_mask, STAND * NUM_SLOTS, 0),
            description.reshape(len(bodies), -1),
            gait_phase,
        )
        return cls(*(torch.as_tensor(x, dtype=dtype, device=device) for x in fields))

    def leg(self, field: str) -> Tensor:
        """One of LEG_FIELDS, (N, 6)."""
        return self.legs[..., LEG_FIELDS.index(field)]

    def slot_mask(self, width: int) -> Tensor:
        """(N, width), for `width` numbers in six equal parts: 1 where the slot has a leg."""
        if width == NUM_JOINTS:
            return self.joint_mask
        return self.leg("present").repeat_interleave(width // NUM_SLOTS, dim=1)

    def select(self, rows: Tensor) -> Morphology:
        return Morphology(*(x.index_select(0, rows) for x in self))

    def write(self, rows: Tensor, source: Morphology) -> None:
        for x, values in zip(self, source, strict=True):
            x.index_copy_(0, rows, values)
