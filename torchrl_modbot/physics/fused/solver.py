"""Minimises MuJoCo's convex cost over the acceleration, by Newton steps with a line search.

The cost is quadratic until a row engages or lets go. So a full step on which no row switches
lands on the optimum, and only the rows that switch enter the line search and the new gradient.
"""

from typing import NamedTuple

from .constraints import apply_edge_forces, apply_limit_forces, engaged_weight, group_bit
from .language.numbers import (
    HALF,
    ONE,
    ZERO,
    Real,
    any_lane,
    full_like,
    inline,
    literal,
    routine,
    where,
)
from .layout import FOOT, KNEE, LIMITS, Model, Row, State, Work
from .newton import find_direction

MAX_ITERATIONS = 30
MAX_LINE_STEPS = 8
TOLERANCE = literal(1e-8)  # on the cost that a full step leaves to gain
LINE_TOLERANCE = literal(0.1)  # on the slope, as a share of that at the start
LONGEST_STEP = literal(1e6)


class Probe(NamedTuple):
    """The cost at one step length along the search direction."""

    slope: Real
    curvature: Real
    surprise: Real  # twice the cost in rows that switched on the way


@inline
def solve(model: Model, state: State, work: Work, legs: int, groups: int) -> Real:
    """Improve the accelerations in place; return 1 where the iterations ran out, else 0."""
    # A lane that has converged takes steps of length zero, so its neighbours cannot affect it.
    unsolved = full_like(model.timestep, ONE)
    for _ in range(MAX_ITERATIONS):
        curvature = find_direction(model, work, legs, groups)
        length, surprise = _line_search(work, legs, groups, curvature, unsolved)
        _take_step(model, state, work, legs, groups, length)
        unsolved = where(surprise > TOLERANCE, unsolved, ZERO)
        if not any_lane(unsolved > ZERO):
            break
    return unsolved


@routine
def _line_search(
    work: Work, legs: int, groups: int, curvature: Real, length: Real
) -> tuple[Real, Real]:
    """Newton's method in one dimension, in a bracket. Also return the first step's surprise."""
    low, high = full_like(length, ZERO), full_like(length, LONGEST_STEP)
    probe = _probe(work, legs, groups, curvature, length)
    surprise = probe.surprise
    for _ in range(MAX_LINE_STEPS):
        searching = (surprise > TOLERANCE) & (abs(probe.slope) > LINE_TOLERANCE * curvature)
        if not any_lane(searching):
            break
        falling = probe.slope < ZERO
        low, high = where(falling, length, low), where(falling, high, length)
        guess = length - probe.slope / probe.curvature
        guess = where((guess > low) & (guess < high), guess, HALF * (low + high))
        length = where(searching, guess, length)
        probe = _probe(work, legs, groups, curvature, length)
    return length, surprise


@inline
def _probe(work: Work, legs: int, groups: int, curvature: Real, length: Real) -> Probe:
    probe = Probe((length - ONE) * curvature, curvature, full_like(length, ZERO))
    for index in range(legs):
        leg = work.legs[index]
        for sphere in (KNEE, FOOT):
            if groups & group_bit(index, sphere):
                for edge in range(4):
                    probe = _add_row(probe, leg.contacts[sphere].edges[edge], length)
        if groups & group_bit(index, LIMITS):
            for joint in range(3):
                probe = _add_row(probe, leg.limits[joint], length)
    return probe


@inline
def _add_row(probe: Probe, row: Row, length: Real) -> Probe:
    residual, switched = _look_ahead(row, length)
    return Probe(
        probe.slope + switched * residual * row.rate,
        probe.curvature + switched * row.rate * row.rate,
        probe.surprise + abs(switched * residual * residual),
    )


@inline
def _look_ahead(row: Row, length: Real) -> tuple[Real, Real]:
    """The row's residual after a step, and the change in its engaged weight."""
    residual = row.residual + length * row.rate
    return residual, engaged_weight(row, residual) - engaged_weight(row, row.residual)


@routine
def _take_step(
    model: Model, state: State, work: Work, legs: int, groups: int, length: Real
) -> None:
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
                edges = (
                    _advance(contact.edges[0], length),
                    _advance(contact.edges[1], length),
                    _advance(contact.edges[2], length),
                    _advance(contact.edges[3], length),
                )
                apply_edge_forces(contact, edges, model.legs[index].friction, leg, work)
        if groups & group_bit(index, LIMITS):
            rows = leg.limits
            limits = _advance(rows[0], length), _advance(rows[1], length), _advance(rows[2], length)
            apply_limit_forces(limits, leg)


@inline
def _advance(row: Row, length: Real) -> Real:
    """Step a row; return the force that the quadratic model did not foresee."""
    row.residual, switched = _look_ahead(row, length)
    return -switched * row.residual
