"""Running statistics that bring a network's inputs to zero mean and unit variance."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

MIN_STD = 0.01  # an input that was constant in training must not explode when it changes
MAX_INPUT = 1e15  # the squares of larger ones could overflow the variance


class Normaliser(nn.Module):
    """Maps (..., size) to (..., size). Only `update` changes the statistics."""

    mean: Tensor
    variance: Tensor
    count: Tensor
    floor: Tensor
    gather: Callable[[Tensor], Tensor] | None = None
    """Where processes learn together: from this one's moments (n,) to all of theirs (k, n)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        # The least standard deviation that `update` may leave in each column.
        self.register_buffer("floor", torch.zeros(size), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        scale = (self.variance + MIN_STD**2).rsqrt()
        return torch.addcmul(-self.mean * scale, x, scale)

    @torch.no_grad()
    def update(self, x: Tensor) -> None:
        """Merge in the sound rows of a batch (..., size)."""
        x = x.reshape(-1, len(self.mean))
        x = x[x.abs().amax(1) < MAX_INPUT]  # false for a NaN
        mean = x.mean(0)
        variance = (x - mean).square().mean(0)
        if self.gather is None:
            self._merge(len(x), mean, variance)
            return
        for moments in self.gather(torch.cat([mean.new_tensor([len(x)]), mean, variance])):
            self._merge(int(moments[0]), *moments[1:].chunk(2))

    def _merge(self, count: int, mean: Tensor, variance: Tensor) -> None:
        """Chan's formula."""
        if count == 0:
            return
        self.count += count
        share, shift = count / self.count, mean - self.mean
        self.variance.lerp_(variance, share).add_(shift.square() * share * (1 - share))
        self.variance.clamp_(min=self.floor.square())
        self.mean.lerp_(mean, share)
