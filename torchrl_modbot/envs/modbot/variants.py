"""Edits a body's compiled model, so that it equals one compiled with the deviations."""

import functools
import operator
from collections.abc import Callable, Iterable

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...body import BodySpec
from ...body.hardware import NUM_JOINTS, NUM_SLOTS
from ...physics.backend import Constants
from ...task.deviations import Deviations

Floats = NDArray[np.float64]

# A jammed gearbox. Under the servo's full torque it would creep by 0.03 rad in a whole episode.
LOCKED_DAMPING = 2000.0  # N m s / rad
LOCKED_ARMATURE = 20.0  # kg m^2; without it, the contact solver would take the joint for free

# `to_mjcf` lists the world and the torso, and then a body, a hinge and a servo for each joint.
_TORSO, _LINKS, _HINGES = 1, slice(2, None), slice(6, None)
_JOINT_FACTORS = ("link_mass", "servo_gain", "joint_damping", "torque_limit")
_edited_arrays = operator.attrgetter(
    *("geom_friction", "body_mass", "body_inertia", "body_ipos", "body_iquat", "dof_damping"),
    *("dof_armature", "actuator_gainprm", "actuator_biasprm", "actuator_forcerange"),
)


class Variants:
    """Applies `Deviations` to models, and has MuJoCo derive what follows from an edit."""

    def __init__(self) -> None:
        self._scratch: dict[int, mujoco.MjData] = {}  # by size; making one costs more than an edit

    def convert(
        self,
        bodies: Iterable[tuple[BodySpec, mujoco.MjModel]],
        deviations: Deviations,
        read: Callable[[mujoco.MjModel], Constants],
    ) -> list[Constants]:
        """`read` each body's model while its row of `deviations` applies.

        Copying a model would cost more than all the rest, so it is edited and then restored. Its
        derived constants stay stale, which matters only to a simulation of that very model.
        """
        drawn = {
            name: x.numpy(force=True).astype(float) for name, x in deviations._asdict().items()
        }
        factors = 1 + np.stack([drawn[name] for name in _JOINT_FACTORS], axis=1)  # (N, 4, 18)
        factors[:, 1][drawn["locked_servo"] + drawn["dead_servo"] > 0] = 0  # their gain
        results = []
        for env, (body, model) in enumerate(bodies):
            arrays, joints = _edited_arrays(model), _joints_of(body.slots)
            nominal = [array.copy() for array in arrays]
            try:
                model.geom_friction[:, 0] *= 1 + drawn["friction"][env, 0]  # a contact's is the max
                _add_payload(model, drawn["payload_mass"][env, 0], drawn["payload_offset"][env])
                _scale_joints(
                    model, factors[env].take(joints, 1), drawn["locked_servo"][env][joints]
                )
                self.settle(model)
                results.append(read(model))
            finally:
                for array, values in zip(arrays, nominal, strict=True):
                    array[...] = values
        return results

    def settle(self, model: mujoco.MjModel) -> None:
        """Have MuJoCo derive an edited model's other constants."""
        if model.nv not in self._scratch:
            self._scratch[model.nv] = mujoco.MjData(model)
        mujoco.mj_setConst(model, self._scratch[model.nv])


@functools.cache
def _joints_of(slots: tuple[int, ...]) -> NDArray[np.intp]:
    return np.arange(NUM_JOINTS).reshape(NUM_SLOTS, -1)[list(slots)].ravel()


def _scale_joints(model: mujoco.MjModel, factors: Floats, locked: Floats) -> None:
    mass, gain, damping, limit = factors
    model.body_mass[_LINKS] *= mass
    model.body_inertia[_LINKS] *= mass[:, None]
    model.actuator_gainprm[:, 0] *= gain
    model.actuator_biasprm[:, 1] *= gain
    model.actuator_forcerange[:] *= limit[:, None]
    model.dof_damping[_HINGES] *= damping
    for joint in locked.nonzero()[0]:
        model.dof_damping[_HINGES][joint] = LOCKED_DAMPING
        model.dof_armature[_HINGES][joint] = LOCKED_ARMATURE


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
