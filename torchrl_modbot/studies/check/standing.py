"""A body at rest on C MuJoCo, with its servos holding STAND."""

import copy
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...body import BodySpec
from ...body import hardware as hw
from ...envs.modbot.pool import compile_body
from ...task.terminations import MIN_HEIGHT, MIN_UP_Z

SETTLING_SECONDS = 4.0
_NUDGE = (0.05, 0.03, 0.0)  # rad/s, so that a body balanced on an edge does not stay there
_NEAR_FLOOR = 0.001  # m: such a foot takes weight as soon as the body leans on it
_LEVEL = 0.95  # of the up axis: a fall with more tilt than this is tipping, not sinking
_ANGLES = np.linspace(0, 2 * np.pi, 7200, endpoint=False)


@dataclass(frozen=True)
class Standing:
    """If it cannot stand, the height and stability margin are those of the pose STAND."""

    height: float  # m, of the plate's centre
    stability_margin: float  # m, from the centre of mass to the edge of the supporting feet
    torque_margin: float  # the share of its torque limit that the most loaded servo has left
    loaded_joint: str
    lifted_feet: int
    problem: str | None  # why it cannot stand
    qpos: NDArray[np.float64]  # of `body.to_mjcf()`, at rest or as it fell


def stand(body: BodySpec) -> Standing:
    """Put the body down, and let it settle or fall."""
    model = compile_body(body)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("stand").id)
    mujoco.mj_forward(model, data)
    start, torso = copy.copy(data), data.body("torso")
    data.qvel[3:6] = _NUDGE
    for _ in range(round(SETTLING_SECONDS / hw.TIMESTEP)):
        mujoco.mj_step(model, data)
        if fallen := torso.xmat[8] < MIN_UP_Z or torso.xpos[2] < MIN_HEIGHT:
            break

    load = np.abs(data.actuator_force) / hw.SERVO_TORQUE_LIMIT
    joint = model.actuator(load.round(3).argmax()).name  # the first of equally loaded servos
    too_low = start.body("torso").xpos[2] < MIN_HEIGHT
    problems = {
        f"its plate is below {MIN_HEIGHT:g} m, which counts as a fall": too_low,
        "it tips over": fallen and torso.xmat[8] < _LEVEL,
        f"servo {joint} is at its torque limit": load.max() >= 1,
        "it rests on a knee": _on_floor(_centres(body, data, "knee")).any(),
        "it sinks to the floor": fallen,
        "it does not come to rest": not _on_floor(_centres(body, data, "foot")).any(),
    }
    problem = next((text for text, found in problems.items() if found), None)
    pose = start if problem else data
    feet = _centres(body, pose, "foot")
    supporting = feet if problem else feet[_on_floor(feet)]
    return Standing(
        height=float(pose.body("torso").xpos[2]),
        stability_margin=support_margin((supporting - pose.body("torso").subtree_com)[:, :2]),
        torque_margin=float(1 - load.max()),
        loaded_joint=joint,
        lifted_feet=len(feet) - len(supporting),
        problem=problem,
        qpos=data.qpos.copy(),
    )


def support_margin(points: NDArray[np.float64]) -> float:
    """How far the origin lies inside the convex hull of `points` (n, 2); negative outside.

    It is the hull's least reach in any direction, which is defined for one or two points too.
    """
    return float((points @ [np.cos(_ANGLES), np.sin(_ANGLES)]).max(axis=0).min())


def _centres(body: BodySpec, data: mujoco.MjData, part: str) -> NDArray[np.float64]:
    return np.array([data.geom(f"{part}{slot}").xpos for slot in body.slots])


def _on_floor(centres: NDArray[np.float64]) -> NDArray[np.bool_]:
    return centres[:, 2] < hw.CONTACT_RADIUS + _NEAR_FLOOR
