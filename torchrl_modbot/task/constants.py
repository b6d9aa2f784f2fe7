"""Small constant tensors, made once for each device so that no step copies from the host."""

import functools
from typing import Any

import torch
from torch import Tensor

_tensor = functools.lru_cache(1024)(torch.tensor)


def constant(values: float | tuple[Any, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """A tensor that all callers share, so none may write to it."""
    make = torch.tensor if torch.compiler.is_compiling() else _tensor
    return make(values, dtype=dtype, device=device)
