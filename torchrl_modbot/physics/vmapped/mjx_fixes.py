"""Imports MJX quietly, and corrects its JAX implementation (4.2) while tracing."""

import contextlib
import io
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
from jax import numpy as jnp

from .saturation import unsaturated, within_limits

with contextlib.redirect_stdout(io.StringIO()):  # it prints two lines if Warp is not installed
    from mujoco import mjx
    from mujoco.mjx._src import collision_driver, collision_primitive, derivative, solver

_ONE_AT_A_TIME = threading.Lock()
_PLANE_CAPSULE = mjx.GeomType.PLANE, mjx.GeomType.CAPSULE
_stock_velocity_derivative = derivative.deriv_smooth_vel


@contextlib.contextmanager
def corrected() -> Iterator[None]:
    """Apply to what is traced inside. Other users of MJX in this process keep the stock code."""
    with (
        _ONE_AT_A_TIME,
        mock.patch.object(solver, "_while_loop_scan", _while_loop),
        mock.patch.object(derivative, "deriv_smooth_vel", _velocity_derivative),
        mock.patch.dict(collision_driver._COLLISION_FUNC, {_PLANE_CAPSULE: _plane_capsule}),
        jax.default_matmul_precision("highest"),  # GPUs would round products to 10 bits
    ):
        yield


def _while_loop(cond: Callable[..., Any], body: Callable[..., Any], start: Any, _: int) -> Any:
    """The stock line search pays for all `ls_iterations`, so that it can be differentiated."""
    return jax.lax.while_loop(cond, body, start)


def _velocity_derivative(model: mjx.Model, data: mjx.Data) -> Any:
    """The stock one, which `implicitfast` calls, counts the damping of saturated actuators."""
    joint = model.dof_jntid
    free = unsaturated(
        within_limits(data.actuator_force, model.actuator_forcelimited, model.actuator_forcerange),
        within_limits(
            data.qfrc_actuator, model.jnt_actfrclimited[joint], model.jnt_actfrcrange[joint]
        ),
        data._impl.actuator_moment,
    )[:, None]
    model = model.replace(
        actuator_gainprm=model.actuator_gainprm * free,
        actuator_biasprm=model.actuator_biasprm * free,
    )
    return _stock_velocity_derivative(model, data)


def _plane_capsule(model: mjx.Model, data: mjx.Data, key: Any, geoms: jax.Array) -> Any:
    """Turn the friction pyramid with the capsule, as C does at any tilt.

    The stock collider takes the world's axes for a capsule within 30 degrees of the normal.
    """
    dist, pos, frame = collision_primitive.plane_capsule(model, data, key, geoms)
    normal = frame[:, 0]
    axis = jnp.repeat(data.geom_xmat[geoms[:, 1], :, 2], 2, axis=0)  # a contact at each end
    across = jnp.cross(normal, axis)
    length = jnp.linalg.norm(across, axis=1, keepdims=True)
    across = jnp.where(length > 1e-6, across / length, frame[:, 2])
    return dist, pos, jnp.stack([normal, jnp.cross(across, normal), across], axis=1)


_plane_capsule.ncon = 2  # type: ignore[attr-defined]
