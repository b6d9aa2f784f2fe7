"""Reads a body's constants from its compiled model, so that MuJoCo stays their only source."""

import operator
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...body.hardware import NUM_SLOTS
from .algebra import Quat, Vec3, dot, isotropic, outer, rotation_matrix
from .language.caching import entry_point
from .language.numbers import inline
from .language.records import size_of
from .layout import FOOT, KNEE, LegModel, Model, Rod, Softness
from .spatial import Inertia, placed

Floats = NDArray[np.float64]

# The order in which `to_mjcf` lists things.
_FLOOR, _TORSO = 0, 1
_FIRST_LEG_BODY, _FIRST_LEG_GEOM, _GEOMS_PER_LEG, _KNEE_GEOM = 2, 2, 5, 3
_NEVER_TOUCHES = -1e30  # a sphere radius


class BodyConstants(NamedTuple):
    numbers: NDArray[np.float32]  # a `Model`
    slots: NDArray[np.uint8]  # of each leg


class _Fields(NamedTuple):
    """The MjModel arrays that the kernel depends on."""

    body_pos: Floats
    body_quat: Floats
    body_mass: Floats
    body_ipos: Floats
    body_iquat: Floats
    body_inertia: Floats
    body_invweight0: Floats
    geom_pos: Floats
    geom_size: Floats
    geom_friction: Floats
    geom_solref: Floats
    geom_solimp: Floats
    jnt_range: Floats
    dof_invweight0: Floats
    dof_armature: Floats
    dof_damping: Floats
    actuator_gainprm: Floats
    actuator_forcerange: Floats


_get_fields = operator.attrgetter(*_Fields._fields)


def read_constants(model: mujoco.MjModel) -> Floats:
    """The `Model` buffer of a compiled `to_mjcf`. Legs past the body's own are inert."""
    numbers, options = np.zeros(size_of(Model)), model.opt
    _fill(numbers, _get_fields(model), options.timestep, -options.gravity[2])
    return numbers


@entry_point
def _fill(numbers: Floats, arrays: tuple[Any, ...], timestep: float, gravity: float) -> None:
    model, m = Model(numbers), _Fields(*arrays)
    model.timestep, model.gravity = timestep, gravity
    time_constant, damping_ratio = m.geom_solref[_FLOOR]
    low, high, width, midpoint, _ = m.geom_solimp[_FLOOR]
    stiffness = 1 / (high * time_constant * damping_ratio) ** 2
    model.softness = Softness(stiffness, 2 / (high * time_constant), low, high, 1 / width, midpoint)
    model.torso = _inertia(m, _TORSO, _vector(m.body_ipos[_TORSO]))
    for index in range(NUM_SLOTS):
        if 3 * index < len(m.actuator_gainprm):
            _fill_leg(model.legs[index], m, index)
        else:
            _fill_spare_leg(model.legs[index])


@inline
def _fill_leg(leg: LegModel, m: _Fields, index: int) -> None:
    hip = _FIRST_LEG_BODY + 3 * index
    thigh, shin = hip + 1, hip + 2
    knee = _FIRST_LEG_GEOM + _GEOMS_PER_LEG * index + _KNEE_GEOM
    foot = knee + 1
    leg.port = _vector(m.body_pos[hip])
    leg.yaw = 2 * np.arctan2(m.body_quat[hip, 3], m.body_quat[hip, 0])
    leg.hip_mass, leg.hip_inertia = m.body_mass[hip], m.body_inertia[hip, 0]
    leg.thigh = _rod(m, thigh, _vector(m.body_pos[shin]))
    leg.shin = _rod(m, shin, _vector(m.geom_pos[foot]))
    leg.sphere_radius[KNEE], leg.sphere_radius[FOOT] = m.geom_size[knee, 0], m.geom_size[foot, 0]
    leg.friction = friction = max(m.geom_friction[_FLOOR, 0], m.geom_friction[foot, 0])
    leg.contact_invweight = 2 * friction**2 * (1 + friction**2) * m.body_invweight0[shin, 0]
    for j in range(3):
        joint, servo = leg.joints[j], 3 * index + j
        dof = 6 + servo  # after the free joint's
        joint.lower, joint.upper = m.jnt_range[1 + servo]
        joint.invweight = m.dof_invweight0[dof]
        joint.armature, joint.damping = m.dof_armature[dof], m.dof_damping[dof]
        joint.gain, joint.torque_limit = (
            m.actuator_gainprm[servo, 0],
            m.actuator_forcerange[servo, 1],
        )


@inline
def _fill_spare_leg(leg: LegModel) -> None:
    """Massless and out of reach, with ones wherever the kernel divides."""
    leg.sphere_radius[KNEE] = leg.sphere_radius[FOOT] = _NEVER_TOUCHES
    leg.contact_invweight = 1.0
    for j in range(3):
        leg.joints[j].armature = leg.joints[j].invweight = 1.0


@inline
def _rod(m: _Fields, body: int, tip: Vec3) -> Rod:
    length = np.sqrt(dot(tip, tip))
    axis = tip * (1 / length)
    about_centre = _inertia(m, body, Vec3(0.0, 0.0, 0.0)).rotational
    centre = dot(_vector(m.body_ipos[body]), axis)
    # Both links lie in their frame's x-z plane, so y is a transverse axis.
    return Rod(length, m.body_mass[body], centre, about_centre.yy, dot(axis, about_centre @ axis))


@inline
def _inertia(m: _Fields, body: int, centre: Vec3) -> Inertia:
    """A body's inertia in its own axes, with its centre of mass at `centre`."""
    axes = rotation_matrix(Quat(m.body_iquat[body, 0], _vector(m.body_iquat[body, 1:])))
    point, own = placed(m.body_mass[body], centre, 0.0), isotropic(0.0)
    for k in range(3):
        own += outer(axes[k] * m.body_inertia[body, k], axes[k])
    return Inertia(point.mass, point.moment, point.rotational + own)


@inline
def _vector(values: Floats) -> Vec3:
    return Vec3(values[0], values[1], values[2])
