"""How users describe observations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from . import terms


@dataclass(frozen=True)
class ObservationTermCfg:
    """`func(robot, **params)` returns (N, width), which is clipped and then scaled."""

    func: Callable[..., Tensor]
    params: Mapping[str, Any] = field(default_factory=dict)
    clip: tuple[float, float] | None = None
    scale: float | Sequence[float] | None = None


@dataclass(frozen=True)
class ObservationGroupCfg:
    """One key of the TensorDict: its terms, side by side. A term set to None is left out."""

    terms: Mapping[str, ObservationTermCfg | None]


Observations = Mapping[str, ObservationGroupCfg | None]


def default_observations() -> dict[str, ObservationGroupCfg]:
    """The default 93 numbers, under the key "observation"."""
    group = {
        "gravity": ObservationTermCfg(terms.gravity),
        "gyro": ObservationTermCfg(terms.gyro, scale=0.25),
        "command": ObservationTermCfg(terms.command),
        "morphology": ObservationTermCfg(terms.morphology),
        "joint_pos": ObservationTermCfg(terms.joint_pos),
        "joint_vel": ObservationTermCfg(terms.joint_vel, scale=0.05),
        "last_action": ObservationTermCfg(terms.last_action),
    }
    return {"observation": ObservationGroupCfg(group)}
