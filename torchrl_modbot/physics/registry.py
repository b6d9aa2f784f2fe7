"""The backends by name. Each is imported only when asked for."""

import inspect
import pkgutil
from typing import Any

import mujoco
import torch

from .. import checks
from .backend import Backend
from .extras import EXTRAS, require_extra

BACKENDS = {
    "fused": "fused.backend:FusedBackend",
    "mujoco": "mujoco_c:MujocoBackend",
    "mjx": "vmapped.mjx:MjxBackend",
    "mujoco-torch": "vmapped.mujoco_torch:MujocoTorchBackend",
}


def make_backend(
    name: str, template: mujoco.MjModel, num_envs: int, device: torch.device, **options: Any
) -> Backend[Any]:
    """Build a backend; `options` are the keyword-only arguments of its constructor."""
    checks.one_of("backend", name, BACKENDS)
    if name in EXTRAS:
        require_extra(name)
    backend = pkgutil.resolve_name(f"{__package__}.{BACKENDS[name]}")
    valid = inspect.getfullargspec(backend).kwonlyargs
    for option in options:
        checks.one_of(f"option for backend={name!r}:", option, valid)
    return backend(template, num_envs, device, **options)
