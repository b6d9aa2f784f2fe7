"""Features that an engine loads without complaint and then simulates differently from C.

Each test gives a value, or an array with an entry, that is true if a model uses the feature.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import mujoco
import numpy as np

Tests = dict[str, Callable[[mujoco.MjModel], Any]]

_HARMLESS_FLAGS = sum(
    int(getattr(mujoco.mjtEnableBit, f"mjENBL_{name}"))
    for name in ("ENERGY", "FWDINV", "INVDISCRETE")
)


def _nonzero(names: str) -> Tests:
    return {name: attrgetter(name) for name in names.split()}


MJX: Tests = {
    **_nonzero(
        "actuator_actearly actuator_armature actuator_damping actuator_dampingpoly actuator_delay "
        "geom_adhesion geom_fluid geom_surfacevel opt.disableactuator opt.noslip_iterations"
    ),
    "flexes": attrgetter("nflex"),
    "plasticity": attrgetter("nplastic"),
    "plugins": attrgetter("nplugin"),
    "opt.enableflags": lambda m: m.opt.enableflags & ~_HARMLESS_FLAGS,
}

MUJOCO_TORCH: Tests = {
    **MJX,
    **_nonzero(
        "dof_dampingpoly jnt_stiffnesspoly geom_gap geom_margin pair_gap opt.fricmix opt.solmix"
    ),
    "gravity compensation": attrgetter("body_gravcomp"),
    "tendons": attrgetter("ntendon"),
    "elliptic cones": attrgetter("opt.cone"),
    "negative solref": lambda m: (
        np.concatenate([m.geom_solref, m.pair_solref, m.jnt_solref, m.dof_solref, m.eq_solref]) < 0
    ),
}
