"""Minimises MuJoCo's convex cost over the accelerations, by Newton's method.

The cost is quadratic until a row engages or lets go. So a full step on which no row switches
lands on the optimum, and only rows that switch add to the new unbalanced force.
"""

from .constraints import apply_edge_forces, apply_limit_forces, group_bit
from .language.numbers import ONE, ZERO, Real, any_lane, full_like, inline, literal, routine, where
from .layout import FOOT, KNEE, LIMITS, Model, Row, State, Work
from .line_search import line_search, look_ahead
from .newton import find_direction

MAX_ITERATIONS = 30
# Full steps are cheaper and nearly always enough, but only a line search is sure to converge.
FULL_STEPS = 5
TOLERANCE = literal(1e-8)  # on twice the cost that is left to gain


@inline
def solve(model: Model, state: State, work: Work, legs: int, groups: int) -> Real:
    """Improve the accelerations in place; return 1 where the iterations ran out, else 0."""
    # A lane that has converged takes steps of length zero, so its neighbours cannot affect it.
    unsolved = full_like(model.timestep, ONE)
    for iteration in range(MAX_ITERATIONS):
        curvature = find_direction(model, work, legs, groups)
        length = unsolved
        if iteration >= FULL_STEPS:
            length = line_search(work, legs, groups, curvature, length)
        in_switched_rows = _take_step(model, state, work, legs, groups, length)
        left = in_switched_rows + (ONE - length) * (ONE - length) * curvature
        unsolved = where(left > TOLERANCE, unsolved, ZERO)
        if not any_lane(unsolved > ZERO):
            break
    return unsolved


@routine
def _take_step(
    model: Model, state: State, work: Work, legs: int, groups: int, length: Real
) -> Real:
    """Move along the direction; return twice the cost that the quadratic model missed."""
    missed = full_like(length, ZERO)
    work.acceleration += work.direction * length
    work.force *= ONE - length
    for index in range(legs):
        leg, joints = work.legs[index], state.legs[index]
        for joint in range(3):
            joints[joint].acceleration += leg.direction[joint] * length
        leg.force *= ONE - length
        for sphere in (KNEE, FOOT):
            if groups & group_bit(index, sphere):
                contact = leg.contacts[sphere]
                plus_x, missed = _advance(contact.edges[0], length, missed)
                minus_x, missed = _advance(contact.edges[1], length, missed)
                plus_y, missed = _advance(contact.edges[2], length, missed)
                minus_y, missed = _advance(contact.edges[3], length, missed)
                edges = plus_x, minus_x, plus_y, minus_y
                apply_edge_forces(contact, edges, model.legs[index].friction, leg, work)
        if groups & group_bit(index, LIMITS):
            abd, missed = _advance(leg.limits[0], length, missed)
            hip, missed = _advance(leg.limits[1], length, missed)
            knee, missed = _advance(leg.limits[2], length, missed)
            apply_limit_forces((abd, hip, knee), leg)
    return missed


@inline
def _advance(row: Row, length: Real, missed: Real) -> tuple[Real, Real]:
    """Step a row; return the force that the model did not foresee, and add to `missed`."""
    residual, engaged = look_ahead(row, length)
    force = (row.engaged - engaged) * residual
    row.residual, row.engaged = residual, engaged
    return force, missed + abs(force * residual)
