"""How an episode starts."""

import torch
from torch import Tensor

from ..body.hardware import CONTACT_RADIUS, NUM_JOINTS, SPAWN_CLEARANCE
from .morphology import Morphology
from .random import Random

JOINT_NOISE = 0.05  # rad, a standard deviation


def starting_qpos(body: Morphology, rng: Random, joint_noise: Tensor) -> Tensor:
    """(N, 25): upright at the origin, near STAND, with the lowest foot just above the floor.

    `joint_noise` (N, 1) is a standard deviation, in radians.
    """
    joints = torch.addcmul(body.stand, joint_noise * rng.normal(NUM_JOINTS), body.joint_mask)
    hip, knee = joints[:, 1::3], joints[:, 2::3]
    foot_depth = torch.addcmul(body.leg("thigh") * hip.sin(), body.leg("shin"), (hip + knee).cos())
    qpos = torch.nn.functional.pad(joints, (7, 0))
    qpos[:, 2] = foot_depth.amax(1) + (CONTACT_RADIUS + SPAWN_CLEARANCE)
    qpos[:, 3] = 1
    return qpos
