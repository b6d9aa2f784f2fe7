"""Features that an engine loads without complaint, and then fails on or gets wrong.

Each test gives a value, or an array with an entry, that is true if a model uses the feature.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtDisableBit, mjtEnableBit, mjtEq, mjtGain, mjtIntegrator, mjtTrn

Tests = dict[str, Callable[[mujoco.MjModel], Any]]

_DIAGNOSTICS = (
    int(mjtEnableBit.mjENBL_ENERGY)
    | int(mjtEnableBit.mjENBL_FWDINV)
    | int(mjtEnableBit.mjENBL_INVDISCRETE)
)
_ON_JOINTS = [int(mjtTrn.mjTRN_JOINT), int(mjtTrn.mjTRN_JOINTINPARENT)]


def _nonzero(names: str) -> Tests:
    return {name: attrgetter(name) for name in names.split()}


def _negative_solref(m: mujoco.MjModel) -> bool:
    every = m.geom_solref, m.pair_solref, m.jnt_solref, m.dof_solref, m.eq_solref
    return bool((np.concatenate(every) < 0).any())


def _implicit_gain(m: mujoco.MjModel) -> bool:
    rates = m.actuator_gainprm[m.actuator_gaintype == mjtGain.mjGAIN_AFFINE, 2]
    return m.opt.integrator == mjtIntegrator.mjINT_IMPLICITFAST and rates.any()


MJX: Tests = {
    **_nonzero(
        "actuator_actearly actuator_armature actuator_damping actuator_dampingpoly actuator_delay "
        "dof_dampingpoly geom_adhesion geom_fluid geom_surfacevel jnt_stiffnesspoly "
        "tendon_dampingpoly tendon_stiffnesspoly opt.disableactuator opt.noslip_iterations"
    ),
    "flexes": attrgetter("nflex"),
    "plasticity": attrgetter("nplastic"),
    "plugins": attrgetter("nplugin"),
    "opt.enableflags": lambda m: m.opt.enableflags & ~_DIAGNOSTICS,
    "disabled dampers": lambda m: m.opt.disableflags & int(mjtDisableBit.mjDSBL_DAMPER),
}

MUJOCO_TORCH: Tests = {
    **MJX,
    **_nonzero("body_gravcomp geom_gap geom_margin pair_gap opt.fricmix opt.solmix"),
    "tendons": attrgetter("ntendon"),
    "elliptic cones": attrgetter("opt.cone"),
    "negative solref": _negative_solref,
    "disabled springs": lambda m: m.opt.disableflags & int(mjtDisableBit.mjDSBL_SPRING),
    "equalities other than between two joints": lambda m: (
        (m.eq_type != mjtEq.mjEQ_JOINT) | (m.eq_obj2id < 0)
    ),
    "actuators that are not on joints": lambda m: ~np.isin(m.actuator_trntype, _ON_JOINTS),
    "a mix of actuators with and without activation": lambda m: 0 < m.na < m.nu,
    "velocity-dependent gains under implicitfast": _implicit_gain,
}
