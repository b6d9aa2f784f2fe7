"""Where a leg's joints and links are, in world axes about the torso's origin."""

from typing import NamedTuple

from .algebra import Mat3, Vec3, gram, outer, product, transpose
from .language.angles import sin_cos
from .language.numbers import inline
from .language.records import Array, Three
from .layout import JointState, LegModel, Rod
from .spatial import Inertia, PerJoint, hinge, placed


class LegPose(NamedTuple):
    axes: PerJoint  # the motion of a unit turn of each joint
    hip: Inertia
    thigh: Inertia
    shin: Inertia
    knee: Vec3
    foot: Vec3


@inline
def torso_inertia(torso: Inertia, rotation: Mat3) -> Inertia:
    rows = transpose(rotation)
    return Inertia(torso.mass, rotation @ torso.moment, gram(rows, product(torso.rotational, rows)))


@inline
def leg_pose(model: LegModel, joints: Array[JointState, Three], rotation: Mat3) -> LegPose:
    """The abd joint turns a vertical plane, in which the hip and knee then swing."""
    sin_yaw, cos_yaw = sin_cos(model.yaw + joints[0].position)
    sin_thigh, cos_thigh = sin_cos(joints[1].position)
    sin_shin, cos_shin = sin_cos(joints[1].position + joints[2].position)
    up = rotation.z
    outward = rotation.x * cos_yaw + rotation.y * sin_yaw
    sideways = rotation.y * cos_yaw - rotation.x * sin_yaw
    along_thigh = outward * cos_thigh - up * sin_thigh
    along_shin = -(outward * sin_shin + up * cos_shin)

    port = rotation @ model.port
    knee = port + along_thigh * model.thigh.length
    return LegPose(
        PerJoint(hinge(port, up), hinge(port, sideways), hinge(knee, sideways)),
        placed(model.hip_mass, port, model.hip_inertia),
        _rod_inertia(model.thigh, port, along_thigh),
        _rod_inertia(model.shin, knee, along_shin),
        knee,
        knee + along_shin * model.shin.length,
    )


@inline
def _rod_inertia(rod: Rod, joint: Vec3, axis: Vec3) -> Inertia:
    round_body = placed(rod.mass, joint + axis * rod.centre, rod.transverse_inertia)
    slenderness = outer(axis * (rod.axial_inertia - rod.transverse_inertia), axis)
    return Inertia(rod.mass, round_body.moment, round_body.rotational + slenderness)
