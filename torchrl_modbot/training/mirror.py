"""Left-right reflection, under which the task and the sampler are symmetric."""

import torch
from torch import Tensor, nn

from ..body.hardware import NUM_SLOTS
from ..observations import GroupLayout, TermLayout

_VECTOR, _ROTATION, _JOINTS = (1, -1, 1), (-1, 1, -1), (-1, 1, 1)
# How each built-in term's numbers change sign; for a per-slot term, one slot's.
_SIGNS = {
    "gravity": _VECTOR,
    "linear_velocity": _VECTOR,
    "gyro": _ROTATION,
    "command": (1, -1, -1),
    "morphology": (1, 1, -1, 1, 1),
    "joint_pos": _JOINTS,
    "joint_vel": _JOINTS,
    "last_action": _JOINTS,
    "joint_mask": (1, 1, 1),
}


class Mirror(nn.Module):
    """Maps a group (..., layout.size) to what the reflected robot would observe."""

    source: Tensor
    sign: Tensor

    def __init__(self, layout: GroupLayout) -> None:
        super().__init__()
        sources, signs = [], []
        for term, columns in layout.columns():
            if term.source not in _SIGNS:
                raise ValueError(
                    f"mirror augmentation cannot reflect the observation term {term.name!r}; "
                    f"it knows {', '.join(_SIGNS)}"
                )
            # Slot i, at 30 + 60 i degrees, reflects onto slot 5 - i.
            parts = columns.view(term.frames, NUM_SLOTS if term.per_slot else 1, -1)
            sources.append(parts.flip(1).flatten())
            signs.append(torch.tensor(_SIGNS[term.source]).expand_as(parts).flatten())
        self.register_buffer("source", torch.cat(sources), persistent=False)
        self.register_buffer("sign", torch.cat(signs).float(), persistent=False)

    @classmethod
    def of_actions(cls) -> "Mirror":
        return cls(
            GroupLayout((TermLayout("action", "last_action", 3 * NUM_SLOTS, per_slot=True),))
        )

    def forward(self, x: Tensor) -> Tensor:
        return x.index_select(-1, self.source) * self.sign
