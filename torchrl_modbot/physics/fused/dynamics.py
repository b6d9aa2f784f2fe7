"""The mass matrix (composite rigid bodies) and the unbalanced force (recursive Newton-Euler).

The force is taken at the warm-start acceleration, so the solver never multiplies by the mass
matrix. Motions are measured in the inertial frame that moves with the torso's origin at this
instant, and gravity appears as an upward acceleration of that frame.
"""

from typing import NamedTuple

from .algebra import Sym3, Vec3, add_diagonal, zero_vector
from .kinematics import LegPose, torso_inertia
from .language.numbers import ONE, Real, inline, maximum, minimum
from .language.records import Array, Three
from .layout import JointModel, JointState, LegModel, LegWork, Model, State, Work
from .spatial import Inertia, PerJoint, Spatial, cross_force, cross_motion, power


class Motion(NamedTuple):
    velocity: Spatial
    acceleration: Spatial


@inline
def start_with_torso(model: Model, state: State, work: Work) -> Motion:
    """Set the torso's inertia and force, to which each leg then adds; return its motion."""
    rotation, linear = work.rotation, state.acceleration.linear
    work.acceleration = Spatial(rotation @ state.acceleration.angular, linear)
    motion = Motion(
        Spatial(rotation @ state.velocity.angular, zero_vector(model.gravity)),
        Spatial(work.acceleration.angular, Vec3(linear.x, linear.y, linear.z + model.gravity)),
    )
    work.inertia = torso_inertia(model.torso, rotation)
    work.force = _inertial_force(work.inertia, motion) * -ONE
    return motion


@inline
def add_leg_mass(model: LegModel, pose: LegPose, leg: LegWork, work: Work) -> None:
    below_hip = pose.thigh + pose.shin
    whole = pose.hip + below_hip
    axes, joints = pose.axes, model.joints
    coupling = PerJoint(whole @ axes.abd, below_hip @ axes.hip, pose.shin @ axes.knee)
    links = Sym3(
        power(axes.abd, coupling.abd),
        power(axes.hip, coupling.hip),
        power(axes.knee, coupling.knee),
        power(axes.abd, coupling.hip),
        power(axes.abd, coupling.knee),
        power(axes.hip, coupling.knee),
    )
    leg.mass = add_diagonal(links, Vec3(joints[0].armature, joints[1].armature, joints[2].armature))
    leg.coupling = coupling
    work.inertia += whole


@inline
def add_leg_force(
    model: LegModel,
    joints: Array[JointState, Three],
    pose: LegPose,
    torso: Motion,
    leg: LegWork,
    work: Work,
) -> None:
    hip = _across_joint(torso, pose.axes.abd, joints[0])
    thigh = _across_joint(hip, pose.axes.hip, joints[1])
    shin = _across_joint(thigh, pose.axes.knee, joints[2])
    through_knee = _inertial_force(pose.shin, shin)
    through_hip = through_knee + _inertial_force(pose.thigh, thigh)
    through_abd = through_hip + _inertial_force(pose.hip, hip)
    leg.force = Vec3(
        _drive(model.joints[0], joints[0]) - power(pose.axes.abd, through_abd),
        _drive(model.joints[1], joints[1]) - power(pose.axes.hip, through_hip),
        _drive(model.joints[2], joints[2]) - power(pose.axes.knee, through_knee),
    )
    work.force -= through_abd


@inline
def _across_joint(parent: Motion, axis: Spatial, joint: JointState) -> Motion:
    turning = cross_motion(parent.velocity, axis) * joint.velocity
    acceleration = parent.acceleration + axis * joint.acceleration + turning
    return Motion(parent.velocity + axis * joint.velocity, acceleration)


@inline
def _inertial_force(body: Inertia, motion: Motion) -> Spatial:
    return body @ motion.acceleration + cross_force(motion.velocity, body @ motion.velocity)


@inline
def _drive(model: JointModel, joint: JointState) -> Real:
    """Run the servo; return its torque less what damping and the armature take."""
    demand = model.gain * (joint.target - joint.position)
    joint.torque = minimum(maximum(demand, -model.torque_limit), model.torque_limit)
    return joint.torque - model.damping * joint.velocity - model.armature * joint.acceleration
