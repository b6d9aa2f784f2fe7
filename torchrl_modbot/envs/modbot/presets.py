"""Ready-made settings for ModBotEnv, with the observation groups that the trainers read."""

import dataclasses
from typing import Any

from ... import checks
from ...observations import (
    NoiseModelWithAdditiveBiasCfg,
    ObservationGroupCfg,
    ObservationTermCfg,
    UniformNoiseCfg,
    default_observations,
    terms,
)
from ...task import CommandRanges, Randomisation

HISTORY = 3  # frames

SIM2REAL_RANDOMISATION = Randomisation(
    friction=(0.4, 1.2),
    payload_mass=(0.0, 0.4),
    payload_offset=(-0.04, 0.04),
    link_mass=(0.85, 1.15),
    servo_gain=(0.7, 1.3),
    joint_damping=(0.7, 1.3),
    torque_limit=(0.7, 1.0),
    joint_zero_offset=(-0.03, 0.03),
    action_latency=(0, 2),
    dead_servo_probability=0.05,
    locked_servo_probability=0.05,
    push_velocity=1.0,
    push_interval=(50, 200),
)


def _default() -> dict[str, Any]:
    actor = default_observations()["observation"]
    return {"observations": _groups(actor, linear_velocity=terms.linear_velocity)}


def _sim2real() -> dict[str, Any]:
    def uniform(size: float) -> UniformNoiseCfg:
        return UniformNoiseCfg(-size, size)

    tilted = NoiseModelWithAdditiveBiasCfg(uniform(0.02), uniform(0.03))  # an IMU mounted askew
    faults: dict[str, dict[str, Any]] = {
        "gravity": {"noise": tilted, "delay_max_lag": 1},
        "gyro": {"noise": uniform(0.1), "delay_max_lag": 1, "history_length": HISTORY},
        "joint_pos": {"noise": uniform(0.01), "history_length": HISTORY},
        "joint_vel": {"noise": uniform(0.5)},
        "last_action": {"history_length": HISTORY},
    }
    sensed = {
        name: term and dataclasses.replace(term, **faults.get(name, {}))
        for name, term in default_observations()["observation"].terms.items()
    }
    sensed["gait_clock"] = ObservationTermCfg(terms.gait_clock)
    return {
        "observations": _groups(
            ObservationGroupCfg(sensed, enable_corruption=True),
            linear_velocity=terms.linear_velocity,
            height=terms.height,
            deviations=terms.robot_deviations,
        ),
        "randomisation": SIM2REAL_RANDOMISATION,
        "commands": CommandRanges(vx=(-0.25, 0.35), standing_probability=0.1),
        "rewards": {
            "velocity_tracking": 3.0,
            "yaw_tracking": 1.5,
            "foot_rhythm": -1.2,
            "low_stance": -3.0,
            "foot_slip": -0.3,
            "knee_contact": -0.3,
            "energy": -0.0005,
            "quiet_standing": -0.02,
        },
    }


def _groups(actor: ObservationGroupCfg, **privileged: Any) -> dict[str, ObservationGroupCfg]:
    def plain(**funcs: Any) -> ObservationGroupCfg:
        return ObservationGroupCfg({name: ObservationTermCfg(f) for name, f in funcs.items()})

    mask = plain(joint_mask=terms.joint_mask)
    return {"observation": actor, "privileged": plain(**privileged), "joint_mask": mask}


PRESETS = {"default": _default, "sim2real": _sim2real}


def preset_options(name: str) -> dict[str, Any]:
    """Keywords for `ModBotEnv`.

    Their `observations` have three groups: "observation", which a real robot can sense;
    "privileged", which a critic gets in addition; and "joint_mask".
    """
    checks.one_of("preset", name, PRESETS)
    return PRESETS[name]()
