"""Running statistics that bring a network's inputs to zero mean and unit variance."""

import torch
from torch import Tensor, nn

MIN_STD = 0.01  # an input that was constant in training must not explode when it changes


class Normaliser(nn.Module):
    """Maps (..., size) to (..., size). Only `update` changes the statistics."""

    mean: Tensor
    variance: Tensor
    count: Tensor
    floor: Tensor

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
        """Merge in the finite rows of a batch (..., size), by Chan's formula."""
        x = x.reshape(-1, len(self.mean))
        x = x[x.sum(1).isfinite()]
        if len(x) == 0:
            return
        mean = x.mean(0)
        variance = (x - mean).square().mean(0)
        self.count += len(x)
        share, shift = len(x) / self.count, mean - self.mean
        self.variance.lerp_(variance, share).add_(shift.square() * share * (1 - share))
        self.variance.clamp_(min=self.floor.square())
        self.mean.lerp_(mean, share)
