"""MuJoCo's JAX port, in its own implementation or on MuJoCo Warp."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import jax
import mujoco
import platformdirs
import torch
from jax import numpy as jnp
from torch import Tensor

from ... import checks
from ...threads import thread_count
from ..backend import DIVERGENCE_LIMIT, PhysicsState
from ..extras import require_extra
from . import unsupported
from .backend import VmappedBackend
from .mjx_fixes import corrected, mjx

_MAX_CPU_CHUNK = 16  # on ModBot, 8 is as fast and 32 is half as fast
# From this much work in one call, jaxlib 0.10 spreads a batch of Cholesky factorisations over
# its thread pool and waits. If every thread of the pool is in such a call, they wait for ever.
_SERIAL_CHOLESKY_FLOPS = 200_000

Shapes = tuple[tuple[str, tuple[int, ...]], ...]


class MjxBackend(VmappedBackend):
    """One compiled call runs all substeps of a chunk of envs.

    On a GPU and on Warp the chunk is the whole batch. Otherwise small chunks share the threads:
    they fit the cache, and an env waits only for the slowest solve in its own chunk.
    """

    dtype = torch.float32
    unsupported = unsupported.MJX

    def __init__(
        self,
        template: mujoco.MjModel,
        num_envs: int,
        device: torch.device,
        *,
        impl: str = "jax",
        num_threads: int | None = None,
    ) -> None:
        checks.one_of("impl", impl, ("jax", "warp"))
        super().__init__(template, num_envs, device)
        self._threads = ThreadPoolExecutor(thread_count(num_threads))
        model = self._engine_template()
        self._model, self._data = put_on_device(model, device, impl, num_envs)
        self._chunk = num_envs
        if impl == "jax" and device.type == "cpu":
            serial = 3 * _SERIAL_CHOLESKY_FLOPS // max(1, model.nv**3)
            self._chunk = max(1, min(num_envs, serial, _MAX_CPU_CHUNK))
        self._compiled: dict[Shapes, jax.stages.Compiled] = {}

    def close(self) -> None:
        self._threads.shutdown()

    def _advance(self, state: PhysicsState, ctrl: Tensor, substeps: int) -> PhysicsState:
        # One row for each env, so that a chunk crosses to JAX as a single array.
        inputs = {**state._asdict(), "ctrl": ctrl, **self.fields}
        rows = torch.cat([x.flatten(1) for x in inputs.values()], dim=1)
        rows = torch.cat([rows, rows[-1].expand(-self.num_envs % self._chunk, -1)])
        shapes = tuple((name, tuple(x.shape[1:])) for name, x in inputs.items())

        def run(chunk: Tensor) -> Tensor:
            stepped = self._compiled[shapes](jnp.from_dlpack(chunk), substeps)
            return torch.from_dlpack(stepped.block_until_ready())

        chunks = rows.split(self._chunk)
        # DLPack hands over in the calling thread's current GPU and stream, so a GPU's one chunk
        # stays in this thread.
        with torch.accelerator.device_index(rows.device.index):
            if shapes not in self._compiled:
                self._compiled[shapes] = self._compile(shapes, jnp.from_dlpack(chunks[0]))
            stepped = torch.cat([*self._threads.map(run, chunks)] if chunks[1:] else [run(rows)])
        return PhysicsState(*stepped[: self.num_envs].split([x.shape[1] for x in state], dim=1))

    def _compile(self, shapes: Shapes, example: jax.Array) -> jax.stages.Compiled:
        ends = list(accumulate(math.prod(shape) for _, shape in shapes))

        def step_env(row: jax.Array, substeps: jax.Array) -> jax.Array:
            values = dict(zip(dict(shapes), jnp.split(row, ends[:-1]), strict=True))
            state = {name: values.pop(name) for name in PhysicsState._fields}
            data = self._data.replace(ctrl=values.pop("ctrl"))
            model = self._model.replace(
                **{name: x.reshape(getattr(self._model, name).shape) for name, x in values.items()}
            )

            def substep(_: int, state: dict[str, jax.Array]) -> dict[str, jax.Array]:
                stepped = mjx.step(model, data.replace(**state))
                # Warp's solver answers an overflow with its warm start, which looks healthy.
                sound = (abs(stepped.qacc_smooth) < DIVERGENCE_LIMIT).all()
                return {name: jnp.where(sound, getattr(stepped, name), jnp.nan) for name in state}

            state = jax.lax.fori_loop(0, substeps, substep, state)
            return jnp.concatenate([state[name] for name in PhysicsState._fields])

        with corrected():
            return jax.jit(jax.vmap(step_env, (0, None))).lower(example, 1).compile()


def put_on_device(
    model: mujoco.MjModel, device: torch.device, impl: str, num_envs: int
) -> tuple[mjx.Model, mjx.Data]:
    """The model, and one env's blank data for a batch of `num_envs`."""
    jax_device = _start_jax(device)
    if impl == "warp":
        return _put_on_warp(model, jax_device, num_envs)
    return mjx.put_model(model, jax_device, impl), mjx.make_data(model, jax_device, impl)


def _start_jax(device: torch.device) -> jax.Device:
    """JAX's name for `device`. Settings that the user has made are kept."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes 75% of the GPU
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = platformdirs.user_cache_path("torchrl-modbot") / "jax"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    index = torch.empty(0, device=device).device.index  # "cuda" means torch's current GPU
    return jax.devices(device.type)[index or 0]


def _put_on_warp(
    model: mujoco.MjModel, device: jax.Device, num_envs: int
) -> tuple[mjx.Model, mjx.Data]:
    require_extra("mjx-warp")
    import warp

    warp.config.log_level = warp.LOG_WARNING
    # Warp drops the contacts that do not fit, so make room for all that are possible at once.
    worst = mjx.make_data(model, device, "jax")._impl
    room = {"naconmax": max(1, worst.ncon * num_envs), "njmax": max(1, worst.nefc)}
    silent = {"opt._impl.warn_overflow": 0}  # it would print at every divergence
    put = mjx.put_model(model, device, "warp").tree_replace(silent)
    return put, mjx.make_data(model, device, "warp", **room)
