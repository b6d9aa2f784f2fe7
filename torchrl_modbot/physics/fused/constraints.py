"""Contacts and joint limits as MuJoCo's soft constraint rows.

Most rows are idle most of the time. `groups` is a bit set of the groups of rows that some lane
needs; the others hold stale numbers and are never read.
"""

from .algebra import Mat3, Vec3, transpose
from .ground import sphere_contact
from .kinematics import LegPose
from .language.numbers import ONE, ZERO, Real, any_lane, inline, literal, minimum, where
from .layout import (
    FOOT,
    KNEE,
    LIMITS,
    Contact,
    JointModel,
    JointState,
    LegWork,
    Model,
    Row,
    Softness,
    State,
    Work,
)
from .spatial import Spatial, force_at, motion_at

# The solver's first guess of which edges push leans towards touching, and towards sliding.
# With `step.WARM_START` this saves a fifth of the iterations. No result depends on it.
GUESS_PUSH, GUESS_SLIP = literal(3.0), literal(2.0)  # m / s^2, and a factor on friction


@inline
def group_bit(leg: int, group: int) -> int:
    return 1 << (3 * leg + group)


@inline
def add_contacts(model: Model, state: State, work: Work, index: int, pose: LegPose) -> int:
    """Set up the contacts of leg `index` and apply their forces; return their `groups`."""
    leg_model, joints, leg = model.legs[index], state.legs[index], work.legs[index]
    # aref = -damping J v - stiffness ..., so J applied to these gives most of each residual.
    damping = model.softness.damping
    torso_velocity = Spatial(work.rotation @ state.velocity.angular, state.velocity.linear)
    torso_drive = work.acceleration + torso_velocity * damping
    joint_drive = Vec3(
        _drive(joints[0], damping), _drive(joints[1], damping), _drive(joints[2], damping)
    )

    groups = 0
    for sphere in (KNEE, FOOT):
        centre = pose.knee if sphere == KNEE else pose.foot
        distance, point = sphere_contact(state.position, centre, leg_model.sphere_radius[sphere])
        if not any_lane(distance < ZERO):
            continue
        groups |= group_bit(index, sphere)
        contact, (abd, hip, knee) = leg.contacts[sphere], pose.axes
        contact.point = point
        contact.jacobian = Mat3(
            motion_at(abd, point), motion_at(hip, point), motion_at(knee, point)
        )
        weight, spring = _soften(model.softness, distance, leg_model.contact_invweight)
        x, y, z = contact_motion(contact, torso_drive, joint_drive)
        edges, residuals = contact.edges, along_edges(Vec3(x, y, z + spring), leg_model.friction)
        guesses = along_edges(Vec3(x, y, z + spring - GUESS_PUSH), GUESS_SLIP * leg_model.friction)
        forces = (
            _start_row(edges[0], weight, residuals[0], guesses[0]),
            _start_row(edges[1], weight, residuals[1], guesses[1]),
            _start_row(edges[2], weight, residuals[2], guesses[2]),
            _start_row(edges[3], weight, residuals[3], guesses[3]),
        )
        apply_edge_forces(contact, forces, leg_model.friction, leg, work)
    return groups


@inline
def add_limits(model: Model, state: State, work: Work, index: int) -> int:
    """Set up the limits of leg `index` and apply their forces; return their `groups`."""
    ranges, joints, leg = model.legs[index].joints, state.legs[index], work.legs[index]
    nearest = minimum(_margin(ranges[0], joints[0]), _margin(ranges[1], joints[1]))
    if not any_lane(minimum(nearest, _margin(ranges[2], joints[2])) < ZERO):
        return 0
    forces = (
        _start_limit(model.softness, ranges[0], joints[0], leg, 0),
        _start_limit(model.softness, ranges[1], joints[1], leg, 1),
        _start_limit(model.softness, ranges[2], joints[2], leg, 2),
    )
    apply_limit_forces(forces, leg)
    return group_bit(index, LIMITS)


@inline
def contact_motion(contact: Contact, torso: Spatial, joints: Vec3) -> Vec3:
    """The motion of the contact point, given the torso's and the joints'."""
    return motion_at(torso, contact.point) + contact.jacobian @ joints


@inline
def along_edges(motion: Vec3, friction: Real) -> tuple[Real, Real, Real, Real]:
    x, y, normal = friction * motion.x, friction * motion.y, motion.z
    return normal + x, normal - x, normal + y, normal - y


@inline
def apply_edge_forces(
    contact: Contact, edges: tuple[Real, Real, Real, Real], friction: Real, leg: LegWork, work: Work
) -> None:
    normal = (edges[0] + edges[1]) + (edges[2] + edges[3])
    force = Vec3(friction * (edges[0] - edges[1]), friction * (edges[2] - edges[3]), normal)
    leg.force += transpose(contact.jacobian) @ force
    work.force += force_at(force, contact.point)


@inline
def apply_limit_forces(rows: tuple[Real, Real, Real], leg: LegWork) -> None:
    sign = leg.limit_sign
    leg.force += Vec3(sign[0] * rows[0], sign[1] * rows[1], sign[2] * rows[2])


@inline
def _start_row(row: Row, weight: Real, residual: Real, guess: Real) -> Real:
    """Fill in a row, engaged if `guess` is negative, and return its force."""
    row.weight, row.residual, row.engaged = weight, residual, where(guess < ZERO, weight, ZERO)
    return -row.engaged * residual


@inline
def _start_limit(
    soft: Softness, model: JointModel, joint: JointState, leg: LegWork, j: int
) -> Real:
    sign = where(joint.position - model.lower < model.upper - joint.position, ONE, -ONE)
    weight, spring = _soften(soft, _margin(model, joint), model.invweight)
    leg.limit_sign[j] = sign
    residual = sign * _drive(joint, soft.damping) + spring
    return _start_row(leg.limits[j], weight, residual, residual)


@inline
def _margin(model: JointModel, joint: JointState) -> Real:
    return minimum(joint.position - model.lower, model.upper - joint.position)


@inline
def _drive(joint: JointState, damping: Real) -> Real:
    return joint.acceleration + damping * joint.velocity


@inline
def _soften(soft: Softness, distance: Real, invweight: Real) -> tuple[Real, Real]:
    """A row's weight (zero unless `distance` is negative), and the spring's part of -aref."""
    depth = minimum(abs(distance) * soft.inverse_width, ONE)
    shallow = depth < soft.midpoint
    from_end = where(shallow, depth, ONE - depth)
    curve = from_end * from_end / where(shallow, soft.midpoint, ONE - soft.midpoint)
    share = where(shallow, curve, ONE - curve)
    impedance = soft.min_impedance + share * (soft.max_impedance - soft.min_impedance)
    weight = impedance / ((ONE - impedance) * invweight)
    return where(distance < ZERO, weight, ZERO), soft.stiffness * impedance * distance
