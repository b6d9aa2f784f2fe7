"""Sine and cosine. No library has them for lanes, and CUDA's reduce large angles in float64."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from .numbers import HALF, JIT_OPTIONS, ONE, Real, full_like, literal, nearest_integer

# Pi in two parts, so that multiples of the first are exact in float32.
_PI_HIGH, _PI_LOW, _INVERSE_PI = map(literal, (3.140625, math.pi - 3.140625, 1 / math.pi))
_FOUR = literal(4)
# Taylor coefficients, highest power first: within float32 rounding up to a quarter turn.
_SINE, _COSINE = (
    tuple(literal((-1) ** k / math.factorial(2 * k + odd)) for k in reversed(range(7)))
    for odd in (1, 0)
)


def sin_cos(angle: Real) -> tuple[Real, Real]:
    """Compiled code gets the float32 polynomial below."""
    return np.sin(angle), np.cos(angle)


def _polynomial(angle: Real) -> tuple[Real, Real]:
    half_turns = nearest_integer(angle * _INVERSE_PI)
    x = angle - half_turns * _PI_HIGH - half_turns * _PI_LOW
    sine, cosine = full_like(x, _SINE[0]), full_like(x, _COSINE[0])
    for k in range(1, len(_SINE)):
        sine, cosine = sine * (x * x) + _SINE[k], cosine * (x * x) + _COSINE[k]
    sign = ONE - _FOUR * abs(half_turns * HALF - nearest_integer(half_turns * HALF))
    return sine * x * sign, cosine * sign


@overload(sin_cos, target="generic", strict=False, jit_options={"forceinline": True, **JIT_OPTIONS})
def _sin_cos(angle: types.Type) -> Any:
    return _polynomial
