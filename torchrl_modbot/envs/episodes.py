"""The one container for everything that an episode remembers."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor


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
            self[key].index_copy_(0, env_ids, values)

    def advance(self, new: Mapping[str, Tensor], active: Tensor | None) -> None:
        """Take the `new` entries, except in envs where `active` (N,) is false."""
        before = dict(self)
        self.update(new)
        self.hold(before, active)

    def hold(self, before: Mapping[str, Tensor], active: Tensor | None) -> None:
        """Undo what was replaced since the shallow copy `before`, where `active` (N,) is false."""
        if active is None:
            return
        for key, old in before.items():
            if self[key] is not old:
                self[key] = torch.where(active.view(-1, *[1] * (old.ndim - 1)), self[key], old)
