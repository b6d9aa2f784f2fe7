"""Action distributions in which empty slots take no part."""

import math

import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution, TanhTransform

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class MaskedNormal(Distribution):
    """Independent normals over the last axis, of which only those with `mask` 1 count.

    `loc` and `mask` are (..., joints); `log_scale` broadcasts against them.
    """

    has_rsample = True

    def __init__(self, loc: Tensor, log_scale: Tensor, mask: Tensor) -> None:
        super().__init__(loc.shape[:-1], loc.shape[-1:], validate_args=False)
        self.loc, self.log_scale, self.mask = loc, log_scale, mask

    @property
    def mean(self) -> Tensor:
        return self.loc * self.mask

    mode = deterministic_sample = mean

    def rsample(self, sample_shape: torch.Size | list[int] | tuple[int, ...] = ()) -> Tensor:
        noise = torch.randn(self._extended_shape(sample_shape), device=self.loc.device)
        return torch.addcmul(self.loc, noise, self.log_scale.exp()) * self.mask

    def log_prob(self, value: Tensor) -> Tensor:
        # The mask goes on before the square, so no value in an empty slot can overflow.
        z = (value - self.loc) * self.mask * (-self.log_scale).exp()
        return -torch.addcmul(self.mask * (self.log_scale + _LOG_SQRT_2PI), z, z, value=0.5).sum(-1)

    def entropy(self) -> Tensor:
        return (self.mask * (self.log_scale + _LOG_SQRT_2PI + 0.5)).sum(-1)


class MaskedTanhNormal(Distribution):
    """The tanh of a `MaskedNormal`."""

    has_rsample = True

    def __init__(self, loc: Tensor, log_scale: Tensor, mask: Tensor) -> None:
        super().__init__(loc.shape[:-1], loc.shape[-1:], validate_args=False)
        self._normal = MaskedNormal(loc, log_scale, mask)
        self._tanh = TanhTransform(cache_size=1)  # so a saturated sample has a finite inverse

    @property
    def deterministic_sample(self) -> Tensor:
        return self._normal.mean.tanh()

    def rsample(self, sample_shape: torch.Size | list[int] | tuple[int, ...] = ()) -> Tensor:
        return self._tanh(self._normal.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        before = self._tanh.inv(value)
        stretch = self._tanh.log_abs_det_jacobian(before, value) * self._normal.mask
        return self._normal.log_prob(before) - stretch.sum(-1)


class MaskedCategorical(Categorical):
    """A choice for each agent, of which only those with `mask` (..., 1) of 1 count."""

    def __init__(self, logits: Tensor, mask: Tensor) -> None:
        super().__init__(logits=logits, validate_args=False)
        self._present = mask.squeeze(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        return super().log_prob(value) * self._present

    def entropy(self) -> Tensor:
        return super().entropy() * self._present
