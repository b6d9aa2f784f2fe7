"""Which actuators add damping under `implicitfast`. In C, one at a force limit adds none."""

from typing import Any

Array = Any  # of JAX or of torch


def within_limits(force: Array, limited: Array, limits: Array) -> Array:
    """Whether each `force` (n,) is unlimited or strictly inside its `limits` (n, 2)."""
    return ~limited | ((limits[:, 0] < force) & (force < limits[:, 1]))


def unsaturated(actuator_within: Array, dof_within: Array, moment: Array) -> Array:
    """Whether each actuator (nu,) and every dof that its row of `moment` drives are in limits."""
    return actuator_within & (dof_within | (moment == 0)).all(1)
