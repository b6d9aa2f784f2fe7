"""Each env's last few values, as a tensor (N, length, ...) with the oldest first."""

import torch
from torch import Tensor


def push(queue: Tensor | None, value: Tensor, length: int) -> Tensor:
    """A new queue that ends in `value` (N, ...). With no `queue` yet, `value` fills it."""
    newest = value.unsqueeze(1)
    if queue is None or length == 1:
        return newest.expand(-1, length, *value.shape[1:]).clone(
            memory_format=torch.contiguous_format
        )
    # Rolling the flat buffer is one block copy. What crosses between envs is then overwritten.
    queue = queue.roll(-value.shape[1:].numel())
    queue[:, -1:] = newest
    return queue


def lagged(queue: Tensor, lag: Tensor) -> Tensor:
    """Each env's value (N, ...) of `lag` (N,) pushes ago."""
    count, length = queue.shape[:2]
    newest = torch.arange(length - 1, count * length, length, device=queue.device)
    return queue.flatten(0, 1).index_select(0, newest - lag)
