"""`Backend.step` as the custom operator `torchrl_modbot::physics_step`, for `torch.compile`."""

import weakref
from typing import Any

import torch
from torch import Tensor

from .backend import Backend, PhysicsState

_BACKENDS: weakref.WeakValueDictionary[int, Backend[Any]] = weakref.WeakValueDictionary()


def register(backend: Backend[Any]) -> Tensor:
    """The backend's handle. As a plain number it would be compiled in, and spoil every cache."""
    _BACKENDS[id(backend)] = backend
    return torch.tensor(id(backend), device="cpu")


@torch.library.custom_op(
    "torchrl_modbot::physics_step", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,)
)
def physics_step(
    handle: Tensor, state: list[Tensor], ctrl: Tensor, substeps: int, active: Tensor | None
) -> list[Tensor]:
    """The fields of the next `PhysicsState`, and then `diverged`."""
    new, diverged = _BACKENDS[int(handle)].step(PhysicsState(*state), ctrl, substeps, active)
    # An operator may not return its input.
    fields = [x.clone() if x is old else x for x, old in zip(new, state, strict=True)]
    return [x.contiguous() for x in (*fields, diverged)]


@physics_step.register_fake
def _shapes(
    handle: Tensor, state: list[Tensor], ctrl: Tensor, substeps: int, active: Tensor | None
) -> list[Tensor]:
    return [*(x.new_empty(x.shape) for x in state), ctrl.new_empty(ctrl.shape[0], dtype=torch.bool)]
