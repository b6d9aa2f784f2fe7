"""How near the legs come to each other. The physics lets them pass through, so this measures it."""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...body import BodySpec

REACH = 0.03  # m: a wider gap is not measured
_PARTS = ("hip", "thigh", "shin", "knee", "foot")


class Clearance(NamedTuple):
    gap: float  # m, between surfaces: negative where they overlap, and at most REACH
    slots: tuple[int, ...]  # of the two nearest legs; empty at REACH
    joints: NDArray[np.floating]  # the pose, over the body's own joints; rad


def leg_clearance(body: BodySpec, poses: NDArray[np.floating]) -> Clearance:
    """The narrowest gap between two legs in any of `poses` (n, 6, 3), by slot."""
    spec = mujoco.MjSpec.from_string(body.to_mjcf())
    spec.geom("floor").conaffinity = 0
    everyone = sum(1 << slot for slot in body.slots)
    for slot in body.slots:
        for part in _PARTS:
            geom = spec.geom(f"{part}{slot}")
            geom.contype, geom.conaffinity, geom.margin = 1 << slot, everyone ^ 1 << slot, REACH
    model = spec.compile()
    data = mujoco.MjData(model)
    own = poses[:, body.slots].reshape(len(poses), -1)
    nearest, joints = Clearance(REACH, (), own[0]), data.qpos[7:]
    for pose in own:
        joints[:] = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        if data.ncon and (gaps := data.contact.dist).min() < nearest.gap:
            bits = model.geom_contype[data.contact.geom[gaps.argmin()]].tolist()
            slots = sorted(bit.bit_length() - 1 for bit in bits)
            nearest = Clearance(float(gaps.min()), tuple(slots), pose)
    return nearest
