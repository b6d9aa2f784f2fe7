"""Checks a state that a user hands to `reset`, before any of it takes effect."""

from collections.abc import Mapping

import torch
from tensordict import TensorDictBase
from torch import Tensor

from ..task.deviations import PER_JOINT
from .episodes import Episodes

# These entries end in a column for each joint.
_BY_JOINT = ("qpos", "qvel", "qacc_warmstart", "actuator_force", "last_action", *PER_JOINT)


def read_snapshot(
    snapshot: TensorDictBase | None, like: Mapping[str, Tensor], env_ids: Tensor
) -> Episodes:
    """Copy the rows `env_ids` of each entry of `snapshot` that `like` has too."""
    if snapshot is None or "qpos" not in snapshot or "qvel" not in snapshot:
        raise ValueError(
            "set_state=True needs a TensorDict with qpos and qvel, as from get_state()"
        )
    rows = Episodes()
    for key, own in like.items():
        if key not in snapshot:
            continue
        if snapshot[key].shape != own.shape:
            shapes = tuple(own.shape), tuple(snapshot[key].shape)
            raise ValueError(f"{key} must have shape {shapes[0]}, got {shapes[1]}")
        rows[key] = snapshot[key].detach().to(own).index_select(0, env_ids)
        if not rows[key].isfinite().all():
            raise ValueError(f"{key} must be finite")
    return rows


def tidy_robot_state(rows: Episodes, joint_mask: Tensor) -> None:
    """Zero the empty slots and normalise the quaternion; a state from `get_state` stays exact."""
    for key in _BY_JOINT:
        if key in rows:
            rows[key][:, -joint_mask.shape[1] :].masked_fill_(joint_mask == 0, 0)
    quaternion = rows["qpos"][:, 3:7]
    length = quaternion.norm(dim=1, keepdim=True)
    if (length < 1e-6).any():
        raise ValueError("qpos[:, 3:7] must be a quaternion (w, x, y, z), got zeros")
    quaternion /= torch.where((length - 1).abs() < 1e-6, 1, length)
