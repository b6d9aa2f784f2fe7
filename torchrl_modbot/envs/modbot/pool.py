"""The bodies that a ModBotEnv draws on."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import mujoco
import torch
from torch import Tensor

from ...body import BodySpec
from ...body.resizing import resize
from ...body.sampler import MAX_BODIES
from ...physics.backend import Backend
from ...task.deviations import Deviations
from ...task.morphology import Morphology
from .variants import Variants

KEPT_MODELS = 4096  # for users of `model`; each takes 50 kB
_RESIZED_TOGETHER = 64  # bodies; one alone is slower, as a step leaves the caches cold


def compile_body(body: BodySpec) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(body.to_mjcf())


def as_pool(bodies: BodySpec | Sequence[BodySpec]) -> tuple[BodySpec, ...]:
    """Check the `bodies` argument."""
    pool = (bodies,) if isinstance(bodies, BodySpec) else tuple(bodies)
    if not 1 <= len(pool) <= MAX_BODIES:
        raise ValueError(f"bodies must hold 1 to {MAX_BODIES:,} bodies, got {len(pool):,}")
    for body in pool:
        if not isinstance(body, BodySpec):
            raise TypeError(f"bodies must be BodySpec objects, got {body!r}")
    return pool


class BodyPool:
    """Prepares each body when an env first needs it, and deals bodies out in turn."""

    def __init__(
        self, bodies: Sequence[BodySpec], backend: Backend[Any], dtype: torch.dtype
    ) -> None:
        self.bodies = bodies
        self.morphology = Morphology.of(bodies, dtype, backend.device)
        self.cursor = 0  # the next body to deal
        self._backend = backend
        self._variants = Variants()
        self.model = functools.lru_cache(KEPT_MODELS)(lambda index: compile_body(bodies[index]))
        self._run_length = 1 if backend.keeps_models else _RESIZED_TOGETHER
        self._runs = functools.lru_cache(backend.max_kept_models)(self._prepare_run)
        self._reused: dict[tuple[int, ...], mujoco.MjModel] = {}  # by the slots that have legs

    def deal(self, count: int) -> Tensor:
        """The indices (count,) of the next bodies, going round the pool."""
        start, self.cursor = self.cursor, (self.cursor + count) % len(self.bodies)
        return torch.arange(start, start + count, device=self._backend.device) % len(self.bodies)

    def install(self, env_ids: Tensor, indices: Tensor, deviations: Deviations | None) -> None:
        """Simulate body `indices[i]`, with row i of any `deviations`, in env `env_ids[i]`."""
        if deviations is None:
            places = (divmod(index, self._run_length) for index in indices.tolist())
            constants = [self._runs(run)[offset] for run, offset in places]
        else:
            nominal = ((self.bodies[index], self._editable(index)) for index in indices.tolist())
            constants = self._variants.convert(nominal, deviations, self._borrow)
        self._backend.assign(env_ids.numpy(force=True), constants)

    def _prepare_run(self, run: int) -> list[Any]:
        """The constants of neighbours in the pool, which are dealt at about the same time."""
        indices = range(len(self.bodies))[run * self._run_length :][: self._run_length]
        return [self._nominal_constants(index) for index in indices]

    def _nominal_constants(self, index: int) -> Any:
        if self._backend.keeps_models:
            return self._backend.constants(compile_body(self.bodies[index]))
        model = self._editable(index)
        self._variants.settle(model)
        return self._backend.constants(model)

    def _editable(self, index: int) -> mujoco.MjModel:
        """A model of the body, valid until the next call. Its derived constants may be stale."""
        if self._backend.keeps_models:
            return self.model(index)
        body = self.bodies[index]
        if body.slots not in self._reused:
            self._reused[body.slots] = compile_body(body)
        resize(self._reused[body.slots], body)
        return self._reused[body.slots]

    def _borrow(self, model: mujoco.MjModel) -> Any:
        """The constants of a model that is about to be edited again."""
        return self._backend.constants(copy.copy(model) if self._backend.keeps_models else model)
