"""How far to go along a Newton direction, when full steps keep overshooting."""

from typing import NamedTuple

from .constraints import group_bit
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
from .layout import FOOT, KNEE, LIMITS, Row, Work

MAX_STEPS = 8
TOLERANCE = literal(0.1)  # on the slope, as a share of that at the start
LONGEST_STEP = literal(1e6)


class Derivatives(NamedTuple):
    """Of the cost along the search direction."""

    slope: Real
    curvature: Real


@routine
def line_search(work: Work, legs: int, groups: int, curvature: Real, length: Real) -> Real:
    """Newton's method in one dimension from `length`, kept in a bracket. Zero stays zero."""
    low, high = full_like(length, ZERO), full_like(length, LONGEST_STEP)
    for _ in range(MAX_STEPS):
        here = _derivatives(work, legs, groups, curvature, length)
        searching = (length > ZERO) & (abs(here.slope) > TOLERANCE * curvature)
        if not any_lane(searching):
            break
        falling = here.slope < ZERO
        low, high = where(falling, length, low), where(falling, high, length)
        guess = length - here.slope / here.curvature
        guess = where((guess > low) & (guess < high), guess, HALF * (low + high))
        length = where(searching, guess, length)
    return length


@inline
def look_ahead(row: Row, length: Real) -> tuple[Real, Real]:
    """The row's residual and engaged weight after a step."""
    residual = row.residual + length * row.rate
    return residual, where(residual < ZERO, row.weight, ZERO)


@inline
def _derivatives(work: Work, legs: int, groups: int, curvature: Real, length: Real) -> Derivatives:
    """Those of the quadratic model, corrected for each row that switches on the way."""
    total = Derivatives((length - ONE) * curvature, curvature)
    for index in range(legs):
        leg = work.legs[index]
        for sphere in (KNEE, FOOT):
            if groups & group_bit(index, sphere):
                for edge in range(4):
                    total = _add_row(total, leg.contacts[sphere].edges[edge], length)
        if groups & group_bit(index, LIMITS):
            for joint in range(3):
                total = _add_row(total, leg.limits[joint], length)
    return total


@inline
def _add_row(total: Derivatives, row: Row, length: Real) -> Derivatives:
    residual, engaged = look_ahead(row, length)
    change = (engaged - row.engaged) * row.rate
    return Derivatives(total.slope + change * residual, total.curvature + change * row.rate)
