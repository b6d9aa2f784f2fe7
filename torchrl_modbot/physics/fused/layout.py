"""The kernel's three buffers: an env's constants, its state, and scratch space for one step.

Legs are numbered from 0 without gaps. A Vec3 over a leg's joints is (abd, hip, knee).
"""

from typing import NamedTuple

from .algebra import Mat3, Quat, Sym3, Vec3
from .language.numbers import Real
from .language.records import Array, Four, Record, Six, Three, Two
from .spatial import Inertia, PerJoint, Spatial

KNEE, FOOT = 0, 1  # a leg's contact spheres
LIMITS = 2  # with KNEE and FOOT, the three groups of constraint rows in a leg


class Rod(NamedTuple):
    """A link that is symmetric about the line from its joint to its tip."""

    length: Real  # m
    mass: Real  # kg
    centre: Real  # of mass, from the joint, m
    transverse_inertia: Real  # about the centre, kg m^2
    axial_inertia: Real


class Softness(NamedTuple):
    """MuJoCo's solref and solimp, shared by contacts and limits."""

    stiffness: Real  # 1 / s^2
    damping: Real  # 1 / s
    min_impedance: Real
    max_impedance: Real
    inverse_width: Real  # 1 / m or 1 / rad
    midpoint: Real


class JointModel(Record):
    lower: Real  # rad
    upper: Real
    invweight: Real  # dof_invweight0
    armature: Real  # kg m^2
    damping: Real  # N m s / rad
    gain: Real  # N m / rad
    torque_limit: Real  # N m


class LegModel(Record):
    port: Vec3  # in the torso frame, m
    yaw: Real  # of the leg's frame in the torso's, rad
    hip_mass: Real
    hip_inertia: Real
    thigh: Rod
    shin: Rod
    sphere_radius: Array[Real, Two]  # m
    friction: Real
    contact_invweight: Real  # of one edge of the friction pyramid
    joints: Array[JointModel, Three]


class Model(Record):
    timestep: Real  # s
    gravity: Real  # downward, m / s^2
    softness: Softness
    torso: Inertia  # in the torso frame
    legs: Array[LegModel, Six]


class JointState(Record):
    position: Real  # rad
    velocity: Real
    acceleration: Real  # the solver's latest estimate, and so the next step's warm start
    target: Real  # rad
    torque: Real  # of the servo, N m


class State(Record):
    """As in MuJoCo's free joint, linear parts are in the world frame and angular in the torso's."""

    position: Vec3
    orientation: Quat
    velocity: Spatial
    acceleration: Spatial
    legs: Array[Array[JointState, Three], Six]
    # How the last control step went.
    unsolved: Real  # physics steps on which the solver ran out of iterations
    magnitude: Real  # the sum of all positions, speeds and targets in size; huge or NaN if diverged


class Row(Record):
    """A one-sided soft constraint, whose cost is weight * min(residual, 0)^2 / 2."""

    weight: Real  # MuJoCo's D; zero where the constraint is absent
    residual: Real  # J a - aref
    engaged: Real  # the weight while the row pushes, and zero while it would have to pull
    rate: Real  # of the residual, along the search direction


class Contact(Record):
    point: Vec3
    jacobian: Mat3  # the point's velocity per unit speed of each joint
    edges: Array[Row, Four]  # of the friction pyramid: normal +x, -x, +y, -y


class LegWork(Record):
    mass: Sym3  # the leg's own block of the mass matrix
    coupling: PerJoint  # its block against the torso
    force: Vec3  # unbalanced, which is minus the cost's gradient
    direction: Vec3  # of the Newton step
    contacts: Array[Contact, Two]
    limits: Array[Row, Three]
    limit_sign: Array[Real, Three]  # +1 at a lower limit, -1 at an upper
    # What `arrow.eliminate` leaves for `arrow.substitute`.
    multipliers: Vec3
    reduced_coupling: PerJoint
    reduced_rhs: Vec3


class Work(Record):
    rotation: Mat3  # of the torso
    inertia: Inertia  # of the whole robot, which is the torso's block of the mass matrix
    acceleration: Spatial  # of the torso, in world axes
    force: Spatial  # unbalanced
    direction: Spatial  # of the Newton step
    legs: Array[LegWork, Six]
