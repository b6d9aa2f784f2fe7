"""Ready-made settings for ModBotEnv, with the observation groups that the trainers read."""

from typing import Any

from .. import checks
from ..observations import ObservationGroupCfg, ObservationTermCfg, default_observations, terms


def _default() -> dict[str, Any]:
    privileged = {"linear_velocity": ObservationTermCfg(terms.linear_velocity)}
    groups = default_observations() | {
        "privileged": ObservationGroupCfg(privileged),
        "joint_mask": ObservationGroupCfg({"joint_mask": ObservationTermCfg(terms.joint_mask)}),
    }
    return {"observations": groups}


PRESETS = {"default": _default, "sim2real": _default}


def preset_options(name: str) -> dict[str, Any]:
    """Keywords for `ModBotEnv`.

    Their `observations` have three groups: "observation", which a real robot can sense;
    "privileged", which a critic gets in addition; and "joint_mask".
    """
    checks.one_of("preset", name, PRESETS)
    return PRESETS[name]()
