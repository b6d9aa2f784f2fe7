"""The one container for everything that an episode remembers."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

FLAGS = ("done", "terminated", "truncated")


class Episodes(dict[str, Tensor]):
    """Named tensors with a row for each env: the physics, counters, commands and buffers.

    A step replaces tensors and a reset writes rows in place, so no two entries share memory,
    and no entry is ever handed to a user.
    """

    def select(self, env_ids: Tensor) -> Episodes:
        """A copy of some rows."""
        return Episodes({key: x.index_select(0, env_ids) for key, x in self.items()})

    def zeros(self, count: int) -> Episodes:
        return Episodes({key: x.new_zeros(count, *x.shape[1:]) for key, x in self.items()})

    def adopt(self, entries: Mapping[str, Tensor]) -> None:
        """Take copies of `entries`, which may be views of one another."""
        for key, x in entries.items():
            self[key] = x.clone(memory_format=torch.contiguous_format)

    def write(self, env_ids: Tensor, rows: Mapping[str, Tensor]) -> None:
        for key, values in rows.items():
            with torch.inference_mode():  # if a step ran in it, nothing else may write here
                self[key].index_copy_(0, env_ids, values)

    def advance(self, new: Mapping[str, Tensor], active: Tensor | None) -> None:
        """Take the `new` entries, except in envs where `active` (N,) is false."""
        self.update(Episodes(new).changes(self, active))

    def changes(self, before: Mapping[str, Tensor], active: Tensor | None) -> dict[str, Tensor]:
        """The entries replaced since `before`, with the old rows where `active` (N,) is false."""
        replaced = {key: x for key, x in self.items() if x is not before[key]}
        if active is None:
            return replaced
        return {
            key: torch.where(active.view(-1, *[1] * (x.ndim - 1)), x, before[key])
            for key, x in replaced.items()
        }

    def flags(self, time_limit: int | Tensor) -> dict[str, Tensor]:
        """TorchRL's three, each (N, 1)."""
        terminated, truncated = self["ended"][:, None].clone(), self["steps"][:, None] >= time_limit
        return {"done": terminated | truncated, "terminated": terminated, "truncated": truncated}
