"""Moves one env between the batch's arrays (MuJoCo's order, six slots) and a `State`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..backend import DIVERGENCE_LIMIT
from .algebra import Quat, Vec3
from .language.numbers import ZERO, inline, literal
from .layout import State
from .spatial import Spatial

Rows = NDArray[np.float32]
Slots = NDArray[np.uint8]  # (N, 6): the slot of each of an env's legs

QPOS, QVEL, SERVOS = 25, 24, 18  # the widths of the rows
_LIMIT = literal(DIVERGENCE_LIMIT)


class Arrays(NamedTuple):
    qpos: Rows  # (N, 25)
    qvel: Rows  # (N, 24)
    qacc: Rows  # (N, 24)
    torque: Rows  # (N, 18)


class Status(NamedTuple):
    active: NDArray[np.bool_]  # (N,)
    diverged: NDArray[np.bool_]  # (N,), written
    unsolved: NDArray[np.int64]  # (N,), added to


@inline
def load(
    state: State, arrays: Arrays, ctrl: Rows, slots: Slots, env: int, legs: int, own: int
) -> None:
    """Fill `legs` legs, of which the env has the first `own`."""
    qpos, qvel, qacc, _ = arrays
    state.position = _get_vector(qpos, env, 0)
    state.orientation = Quat(qpos[env, 3], _get_vector(qpos, env, 4))
    state.velocity = Spatial(_get_vector(qvel, env, 3), _get_vector(qvel, env, 0))
    state.acceleration = Spatial(_get_vector(qacc, env, 3), _get_vector(qacc, env, 0))
    for leg in range(own):
        first = 3 * slots[env, leg]
        for j in range(3):
            joint, at = state.legs[leg][j], first + j
            joint.position, joint.velocity = qpos[env, 7 + at], qvel[env, 6 + at]
            joint.acceleration, joint.target = qacc[env, 6 + at], ctrl[env, at]
    for leg in range(own, legs):
        for j in range(3):
            joint = state.legs[leg][j]
            joint.position = joint.velocity = joint.acceleration = joint.target = ZERO


@inline
def finish(
    state: State, old: Arrays, new: Arrays, status: Status, slots: Slots, env: int, own: int
) -> None:
    """Write the env's row of `new`: the stepped `state`, unless it is held or has diverged."""
    moves = status.active[env] and state.magnitude < _LIMIT
    status.diverged[env] = status.active[env] and not moves
    if moves:
        store(state, new, slots, env, own)
        status.unsolved[env] += np.int64(state.unsolved)
    else:
        _keep(old, new, env)


@inline
def store(state: State, arrays: Arrays, slots: Slots, env: int, own: int) -> None:
    qpos, qvel, qacc, torque = arrays
    _put_vector(qpos, env, 0, state.position)
    qpos[env, 3] = state.orientation.real
    _put_vector(qpos, env, 4, state.orientation.imag)
    for rows, motion in ((qvel, state.velocity), (qacc, state.acceleration)):
        _put_vector(rows, env, 0, motion.linear)
        _put_vector(rows, env, 3, motion.angular)
    for at in range(torque.shape[1]):
        qpos[env, 7 + at] = qvel[env, 6 + at] = qacc[env, 6 + at] = torque[env, at] = ZERO
    for leg in range(own):
        first = 3 * slots[env, leg]
        for j in range(3):
            joint, at = state.legs[leg][j], first + j
            qpos[env, 7 + at], qvel[env, 6 + at] = joint.position, joint.velocity
            qacc[env, 6 + at], torque[env, at] = joint.acceleration, joint.torque


@inline
def _keep(old: Arrays, new: Arrays, env: int) -> None:
    for field in range(len(old)):
        for column in range(old[field].shape[1]):
            new[field][env, column] = old[field][env, column]


@inline
def _get_vector(rows: Rows, env: int, first: int) -> Vec3:
    return Vec3(rows[env, first], rows[env, first + 1], rows[env, first + 2])


@inline
def _put_vector(rows: Rows, env: int, first: int, v: Vec3) -> None:
    rows[env, first], rows[env, first + 1], rows[env, first + 2] = v
