"""Edits a copy of a body's compiled model, so that it equals one compiled with the deviations."""

import copy

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..body import BodySpec
from ..body.hardware import JOINT_NAMES

Floats = NDArray[np.float64]

# A jammed gearbox. Under the servo's full torque it would creep by 0.03 rad in a whole episode.
LOCKED_DAMPING = 2000.0  # N m s / rad
LOCKED_ARMATURE = 20.0  # kg m^2; without it, the contact solver would take the joint for free

# `to_mjcf` lists the world and the torso, and then a body, a hinge and a servo for each joint.
_TORSO, _LINKS, _HINGES = 1, slice(2, None), slice(6, None)


class Variants:
    def __init__(self) -> None:
        self._scratch: dict[int, mujoco.MjData] = {}  # by size; making one costs more than an edit

    def make(
        self, body: BodySpec, nominal: mujoco.MjModel, deviations: dict[str, Floats]
    ) -> mujoco.MjModel:
        """`deviations` is one env's row of each of the `Deviations`."""
        model = copy.copy(nominal)
        model.geom_friction[:, 0] *= 1 + deviations["friction"]  # a contact takes the larger one
        _add_payload(model, deviations["payload_mass"][0], deviations["payload_offset"])

        each = len(JOINT_NAMES)
        joints = np.array([each * slot + joint for slot in body.slots for joint in range(each)])
        mass, gain, damping, limit = (
            1 + deviations[name][joints]
            for name in ("link_mass", "servo_gain", "joint_damping", "torque_limit")
        )
        locked = deviations["locked_servo"][joints] > 0
        gain[locked | (deviations["dead_servo"][joints] > 0)] = 0
        model.body_mass[_LINKS] *= mass
        model.body_inertia[_LINKS] *= mass[:, None]
        model.actuator_gainprm[:, 0] *= gain
        model.actuator_biasprm[:, 1] *= gain
        model.actuator_forcerange *= limit[:, None]
        model.dof_damping[_HINGES] *= damping
        model.dof_damping[_HINGES][locked] = LOCKED_DAMPING
        model.dof_armature[_HINGES][locked] = LOCKED_ARMATURE

        if model.nv not in self._scratch:
            self._scratch[model.nv] = mujoco.MjData(model)
        mujoco.mj_setConst(model, self._scratch[model.nv])
        return model


def _add_payload(model: mujoco.MjModel, mass: float, offset: Floats) -> None:
    """Fix a point mass to the plate, whose own centre and principal axes are the torso's."""
    if mass == 0:
        return
    plate = model.body_mass[_TORSO]
    reduced = plate * mass / (plate + mass)
    inertia = np.diag(model.body_inertia[_TORSO] + reduced * offset.dot(offset))
    inertia -= reduced * offset[:, None] * offset
    mujoco.mju_eig3(
        model.body_inertia[_TORSO], np.empty(9), model.body_iquat[_TORSO], inertia.ravel()
    )
    model.body_mass[_TORSO] += mass
    model.body_ipos[_TORSO] = offset * mass / (plate + mass)
