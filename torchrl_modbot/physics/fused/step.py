"""One control step: what repeated `mj_step` calls compute for this robot."""

from .algebra import Vec3, rotation_matrix
from .constraints import add_contacts, add_limits
from .dynamics import add_leg_force, add_leg_mass, start_with_torso
from .integrator import integrate
from .kinematics import leg_pose
from .language.numbers import ZERO, Real, inline, literal, routine
from .layout import Model, State, Work
from .lookahead import Upcoming, fetch_part
from .solver import solve

# Contacts chatter, so a share of the last acceleration is a better start than all of it.
WARM_START = literal(0.5)


@routine
def step(
    model: Model, state: State, work: Work, legs: int, substeps: int, upcoming: Upcoming | None
) -> None:
    """Advance `state` by `substeps` timesteps.

    `legs` is the largest leg count among the lanes. A lane's spare legs add exactly zero.
    `upcoming` is memory to prefetch meanwhile, on which no result depends.
    """
    state.unsolved = ZERO
    parts = 3 * substeps
    for part in range(0, parts, 3):
        fetch_part(upcoming, part, parts)
        groups = _set_up(model, state, work, legs)
        fetch_part(upcoming, part + 1, parts)
        state.unsolved += solve(model, state, work, legs, groups)
        fetch_part(upcoming, part + 2, parts)
        integrate(model, state, work, legs)
    state.magnitude = _magnitude(state, legs)


@routine
def _set_up(model: Model, state: State, work: Work, legs: int) -> int:
    """Fill `work` with the problem to solve; return the `groups` of rows in use."""
    work.rotation = rotation_matrix(state.orientation)
    state.acceleration *= WARM_START
    torso = start_with_torso(model, state, work)
    groups = 0
    for index in range(legs):
        leg_model, joints, leg = model.legs[index], state.legs[index], work.legs[index]
        for j in range(3):
            joints[j].acceleration *= WARM_START
        pose = leg_pose(leg_model, joints, work.rotation)
        add_leg_mass(leg_model, pose, leg, work)
        add_leg_force(leg_model, joints, pose, torso, leg, work)
        groups |= add_contacts(model, state, work, index, pose)
        groups |= add_limits(model, state, work, index)
    return groups


@inline
def _magnitude(state: State, legs: int) -> Real:
    total = _size(state.position) + _size(state.velocity.linear) + _size(state.velocity.angular)
    for index in range(legs):
        for j in range(3):
            joint = state.legs[index][j]
            total += _size(Vec3(joint.position, joint.velocity, joint.target))
    return total


@inline
def _size(v: Vec3) -> Real:
    return abs(v.x) + abs(v.y) + abs(v.z)
