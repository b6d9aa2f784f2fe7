"""From the policy's actions to servo targets."""

import torch
from torch import Tensor

from ..body.hardware import NUM_SLOTS, STAND

# STAND plus or minus this lies inside every joint's range, so a clipped action's target does too.
ACTION_SCALE = (0.4, 0.7, 0.9)  # rad


class ServoActions:
    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        self._stand = torch.tensor(STAND * NUM_SLOTS, dtype=dtype, device=device)
        self._scale = torch.tensor(ACTION_SCALE * NUM_SLOTS, dtype=dtype, device=device)

    def __call__(self, action: Tensor, joint_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the clipped action (finite, zero in empty slots) and the targets; all (N, 18).

        An action that is not finite gives a NaN target, which the physics reports as divergence.
        """
        clipped = action.clamp(-1, 1)
        targets = torch.addcmul(self._stand, clipped, self._scale).add_(action - action)
        return clipped.nan_to_num_().mul_(joint_mask), targets
