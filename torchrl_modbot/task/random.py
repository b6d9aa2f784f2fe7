"""A random stream for each env, so that nothing one env does changes what another draws."""

import math
from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable
from numpy.typing import NDArray
from torch import Tensor

from ..jit import cached_njit
from ..rowwise import is_tracing
from .constants import constant

Keys = NDArray[np.int64]

# SplitMix64's constants, as signed integers.
_GAMMA, _FIRST, _SECOND = (
    x - 2**64 for x in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_NARROW = 8  # rows shorter than this do not fill a SIMD register


def seed_keys(seed: int, num_envs: int) -> Tensor:
    """The first key (N,) of each env. Adjacent seeds give unrelated keys."""
    words = np.random.SeedSequence(seed).generate_state(num_envs, np.uint64)
    return torch.from_numpy(words.view(np.int64))


class Random:
    """Draws a row for each of `keys` (N,), int64. Each draw replaces `keys` with the next ones."""

    def __init__(self, keys: Tensor) -> None:
        self.keys = keys

    def uniform(self, count: int) -> Tensor:
        """(N, count) float32, strictly between 0 and 1."""
        if self.keys.is_cpu and not is_tracing():
            draw = _draw_by_column if count < _NARROW else _draw_by_env
            values, self.keys = map(torch.from_numpy, draw(self.keys.numpy(), count))
            return values
        # Wrapped here: Inductor would multiply constants exactly, and then find them too large.
        salts = tuple((_salt(column) + 2**63) % 2**64 - 2**63 for column in range(count))
        values = _uniform(self.keys[:, None], constant(salts, torch.long, self.keys.device)).float()
        self.keys = _hash(self.keys, _GAMMA)
        return values

    def normal(self, count: int) -> Tensor:
        """(N, count) float32, standard normal."""
        return self.uniform(count).mul_(2).sub_(1).erfinv_().mul_(math.sqrt(2))

    def integers(self, low: int, high: int) -> Tensor:
        """(N,) int64, uniform from `low` to `high` inclusive."""
        return self.uniform(1).view(-1).mul_(high - low + 1).long().add_(low)


@register_jitable
def _salt(column: int) -> int:
    """A column's own multiple of _GAMMA. The next key takes _GAMMA itself."""
    return (column + 2) * _GAMMA


@register_jitable
def _hash(key: Any, salt: Any) -> Any:
    """SplitMix64's finaliser, on int64 scalars or tensors. The masks make the shifts logical."""
    x = key ^ salt
    x = (x ^ ((x >> 30) & (2**34 - 1))) * _FIRST
    x = (x ^ ((x >> 27) & (2**37 - 1))) * _SECOND
    return x ^ ((x >> 31) & (2**33 - 1))


@register_jitable
def _uniform(key: Any, salt: Any) -> Any:
    return ((_hash(key, salt) & (2**23 - 1)) + 0.5) * 2.0**-23


# The torch path's numbers and next keys in one pass, where torch takes fifteen.


@cached_njit
def _draw_by_env(keys: Keys, count: int) -> tuple[NDArray[np.float32], Keys]:
    values = np.empty((len(keys), count), np.float32)
    for env, key in enumerate(keys):
        for column in range(count):
            values[env, column] = _uniform(key, _salt(column))
    return values, _hash_all(keys)


@cached_njit
def _draw_by_column(keys: Keys, count: int) -> tuple[NDArray[np.float32], Keys]:
    values = np.empty((count, len(keys)), np.float32)
    for column in range(count):
        for env in range(len(keys)):
            values[column, env] = _uniform(keys[env], _salt(column))
    return values.T, _hash_all(keys)


@register_jitable
def _hash_all(keys: Keys) -> Keys:
    next_keys = np.empty_like(keys)
    for env in range(len(keys)):
        next_keys[env] = _hash(keys[env], _GAMMA)
    return next_keys
