"""Imports mujoco-torch 0.2.0 and corrects it for MuJoCo 4.2 and torch 2.13.

Everything that depends on that version is here, and the `mujoco-torch` extra pins it.
"""

import copy
from importlib import import_module
from importlib.metadata import version
from typing import Any
from unittest import mock

import mujoco
import numpy as np
import torch
from torch import Tensor

from . import newton
from .saturation import unsaturated, within_limits

VERSION = "0.2.0"

if (_found := version("mujoco-torch")) != VERSION:
    raise ImportError(
        f"mujoco-torch {VERSION} is needed, not {_found}; in a clone of torchrl-modbot, run: "
        'pip install ".[mujoco-torch]"'
    )

# Its import reads a flag that MuJoCo has dropped. Any unused bit will do.
with mock.patch.object(mujoco.mjtEnableBit, "mjENBL_MULTICCD", 1 << 30, create=True):
    import mujoco_torch
    from mujoco_torch import Data, GeomType, Model
    from mujoco_torch._src import collision_driver, derivative, device, math, scan, solver, support

_stock_plane_capsule = collision_driver._COLLISION_FUNC[GeomType.PLANE, GeomType.CAPSULE]


def put_model(model: mujoco.MjModel, where: torch.device) -> tuple[Model, Data]:
    """The engine's form of `model`, and blank data for it."""
    model = copy.copy(model)
    model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE  # its sparse path fails under `vmap`
    put = mujoco_torch.device_put(model)
    data = mujoco_torch.make_data(put).to(where)
    put = put.to(where)
    # Compiled steps would take joint frames that ignore qpos from `model`, for every env.
    put._device_precomp["kinematics_static"] = {}
    for cache in (scan._flat_cache, scan._body_tree_cache):
        cache.update({key: _plain(x) for key, x in cache.items() if key[0] == put.cache_id})
    return put, data


def step(model: Model, data: Data) -> Data:
    """One physics step under `vmap`, of data whose scratch fields need not be batched."""
    scratch = data.qvel.new_zeros(data.qLD.shape)  # the engine writes into this one in place
    stepped = mujoco_torch.step(model, data.replace(qLD=scratch, xfrc_applied=scratch[:0]))
    return stepped.replace(actuator_force=_actuator_force(model, stepped.replace(act=data.act)))


def _actuator_force(model: Model, data: Data) -> Tensor:
    """The engine keeps only the joints' totals, so give it one unlimited joint per actuator."""
    if not model.nu or model.opt.disableflags & mujoco_torch.DisableBit.ACTUATION:
        return torch.zeros_like(data.ctrl)
    direct = model.replace(
        dof_jntid_t=model.dof_jntid_t.new_zeros(model.nu),
        jnt_actfrclimited_bool=torch.zeros_like(model.jnt_actfrclimited_bool),
    )
    moment = torch.eye(model.nu, dtype=data.ctrl.dtype, device=data.ctrl.device)
    return mujoco_torch.fwd_actuation(direct, data.replace(actuator_moment=moment)).qfrc_actuator


def _solve(model: Model, data: Data, fixed_iterations: bool = False) -> Data:
    """The stock solver's loop fails under `vmap`, and it treats friction loss as unbounded."""
    equalities, frictions, *_ = model.constraint_sizes_py
    row = torch.arange(len(data.efc_D), device=data.efc_D.device)
    is_friction = (equalities <= row) & (row < equalities + frictions)
    high = data.efc_frictionloss.where(is_friction, torch.inf)
    low = (-high).where(row < equalities + frictions, 0)
    problem = newton.Problem(
        data.qM, data.qacc_smooth, data.efc_J, data.efc_aref, data.efc_D, low, high
    )
    is_cold = model.opt.disableflags & mujoco_torch.DisableBit.WARMSTART
    start = data.qacc_smooth if is_cold else data.qacc_warmstart
    settings = int(model.opt.iterations), float(model.opt.tolerance)
    qacc, force = newton.solve(list(problem), start, *settings)
    return data.update_(qacc=qacc, qacc_warmstart=qacc, qfrc_constraint=force)


def _applied_force(model: Model, data: Data) -> Tensor | float:
    """`step` applies none. Finding that out from a Jacobian per body takes a tenth of its time."""
    return mujoco_torch.xfrc_accumulate(model, data) if len(data.xfrc_applied) else 0.0


def _plane_capsule(plane: Any, capsule: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Turn the friction pyramid with the capsule at any tilt; see `mjx_fixes` for the cause."""
    dist, pos, frame = _stock_plane_capsule(plane, capsule)
    normal = plane.mat[:, 2]
    across = math.cross(normal, capsule.mat[:, 2])
    length = across.norm()
    across = torch.where(length > 1e-6, across / length, frame[0, 2])
    return dist, pos, torch.stack([normal, math.cross(across, normal), across]).expand_as(frame)


def _velocity_derivative(model: Model, data: Data) -> Tensor:
    """For `implicitfast`. The stock one fails unless every actuator has an activation."""
    force, moment, joint = _actuator_force(model, data), data.actuator_moment, model.dof_jntid_t
    free = unsaturated(
        within_limits(force, model.actuator_forcelimited_bool[:, 0], model.actuator_forcerange),
        within_limits(
            data.qfrc_actuator,
            model.jnt_actfrclimited_bool[joint][:, 0],
            model.jnt_actfrcrange[joint],
        ),
        moment,
    )
    is_affine = model.actuator_biastype._data == int(mujoco_torch.BiasType.AFFINE)
    rate = model.actuator_biasprm[:, 2] * (is_affine & free)
    return moment.T @ (moment * rate[:, None]) - torch.diag(model.dof_damping)


def _plain(value: Any) -> Any:
    """Without NumPy scalars, which `torch.compile` cannot hash."""
    if isinstance(value, dict):
        return dict(map(_plain, value.items()))
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


_plane_capsule.ncon = 2  # type: ignore[attr-defined]
collision_driver._COLLISION_FUNC[GeomType.PLANE, GeomType.CAPSULE] = _plane_capsule
derivative.deriv_smooth_vel = _velocity_derivative
solver.solve = _solve
support.xfrc_accumulate = _applied_force
math.small_cholesky = newton.cholesky
math._INLINE_CHOLESKY_MAX_SIZE = 0  # its scalar loops are slow to run and slower to compile
# It would hide a divergence by resetting the entries that show it.
import_module("mujoco_torch._src.forward")._check_state = lambda model, data: data  # type: ignore[attr-defined]
# MuJoCo has dropped `geom_solmix`, and by default weighs both geoms equally.
device._FIELD_SOURCE_MAP[Model, "geom_solmix"] = "geom_rbound"
device._TRANSFORMS[Model, "geom_solmix"] = np.ones_like
