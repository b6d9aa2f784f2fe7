"""The recent values of one observation entry, for each env."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...rowwise import Rowwise

MAX_HISTORY_BYTES = 4 << 30


class History:
    """A ring for each env, indexed by `age` (N,): the steps taken in the env's episode.

    Args:
        deltas: the steps to read, relative to the latest; rising, and ending at 0.
        example: (N, ...), for its shape, dtype and device.
    """

    def __init__(self, deltas: Sequence[int], example: Tensor) -> None:
        count, self._length = len(example), 1 - deltas[0]
        slots = self._length + 1  # the last takes the writes of envs that are held still
        if (size := slots * example.numel() * example.element_size()) > MAX_HISTORY_BYTES:
            raise ValueError(
                f"delta indices back to {deltas[0]} need {size / 2**30:.1f} GiB for an entry of "
                f"shape {tuple(example.shape)}, and the limit is {MAX_HISTORY_BYTES >> 30} GiB"
            )
        self._deltas = torch.tensor(deltas, device=example.device)
        self._envs = torch.arange(count, device=example.device)
        self._values = example.new_zeros(slots * count, *example.shape[1:])
        # Each episode starts in the slot that was written last, so a step's rows lie together.
        self._offsets, self._records = torch.zeros_like(self._envs), 0
        self._rows_to_write = Rowwise(self._latest_rows, native=example.is_cpu)

    def start(self, env_ids: Tensor, values: Tensor) -> None:
        """Begin new episodes in `env_ids`, with their rows of `values` (N, ...)."""
        self._offsets[env_ids] = slot = self._records % self._length
        self._write(env_ids + slot * len(self._envs), values[env_ids])

    def record(self, values: Tensor, age: Tensor, active: Tensor) -> None:
        """Keep `values` (N, ...) for the envs that are `active` (N,)."""
        self._records += 1
        self._write(self._rows_to_write(self._envs, self._offsets, age, active), values)

    def read(self, age: Tensor) -> Tensor:
        """(N, deltas, ...). The episode's first value stands in for those before it."""
        steps = (age[:, None] + self._deltas).clamp(min=0) + self._offsets[:, None]
        rows = self._envs[:, None].add(steps % self._length, alpha=len(age))
        return self._read(rows.flatten()).unflatten(0, rows.shape)

    def _latest_rows(self, envs: Tensor, offsets: Tensor, age: Tensor, active: Tensor) -> Tensor:
        slots = ((age + offsets) % self._length).where(active, self._length)
        return envs + slots * len(self._envs)

    def _write(self, rows: Tensor, values: Tensor) -> None:
        self._values.index_copy_(0, rows, values.to(self._values.dtype))

    def _read(self, rows: Tensor) -> Tensor:
        return self._values.index_select(0, rows)


class Latest(History):
    """The deltas [0], with no copy.

    The env must never write to an output again, and must repeat the rows that it holds still.
    """

    def __init__(self, example: Tensor) -> None:
        self._values = example

    def start(self, env_ids: Tensor, values: Tensor) -> None:
        self._values = values

    def record(self, values: Tensor, age: Tensor, active: Tensor) -> None:
        self._values = values

    def read(self, age: Tensor) -> Tensor:
        return self._values.unsqueeze(1)
