"""Argument checks whose errors name the field and its valid values."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float from `low` to `high`."""
    is_number = isinstance(value, float | Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and abs(value) < 1e300):
        bounds = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number{bounds}, got {value!r}")
    return float(value)


def integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return `value` as an int from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be an integer {bounds}, got {value!r}")
    return int(value)


def interval(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """Return `value` as an ordered (min, max) pair inside `low` to `high`."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise ValueError(f"{name} must be a (min, max) pair, got {value!r}")
    start, end = (number(name, x, low, high) for x in value)
    if start > end:
        raise ValueError(f"{name} must be a (min, max) pair with min <= max, got {value!r}")
    return start, end


def one_of(name: str, value: Any, valid: Collection[Any]) -> None:
    """Refuse a `value` that is not among `valid`."""
    if value not in list(valid):
        raise ValueError(f"unknown {name} {value!r}; valid: {', '.join(map(repr, valid))}")
