"""The observation manager as a TorchRL transform."""

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.data import Composite, Unbounded
from torchrl.envs import Transform

from .. import checks
from ..observations import ObservationManager
from ..observations.config import Observations
from ..task.random import Random, seed_keys
from .episodes import Episodes


class ObservationTransform(Transform):
    """Adds groups of observations to any env with a fixed batch size, or with none.

    Each term's function gets the env's observations, as a TensorDict with one batch axis. A group
    takes the place of any entry of the same name. By default, torch's generator gives the `seed`.
    """

    def __init__(self, observations: Observations, seed: int | None = None) -> None:
        super().__init__()
        self._config = observations
        self._seed = int(torch.randint(2**62, ())) if seed is None else seed
        checks.integer("seed", self._seed, 0)
        self._manager: ObservationManager | None = None

    @property
    def manager(self) -> ObservationManager:
        """For printing and look-ups. Shapes come from the env, so it must have one."""
        return self._manager or self._build(self.parent.observation_spec)

    def transform_observation_spec(self, observation_spec: Composite) -> Composite:
        manager = self._manager or self._build(observation_spec)
        example = self._write(manager, observation_spec.zero())
        for name in manager.active_terms:
            observation_spec.pop(name, None)
            for key, x in example.select(name).items(True, True):
                observation_spec[key] = Unbounded(x.shape, dtype=x.dtype, device=x.device)
        return observation_spec

    def _build(self, spec: Composite) -> ObservationManager:
        example = spec.zero().reshape(-1)
        keys = seed_keys(self._seed, len(example)).to(spec.device or "cpu")
        self._all = torch.arange(len(keys), device=keys.device)
        self._manager = ObservationManager(self._config, example, keys.float())
        self._manager.seed(keys)
        self._memory = Episodes(rng=keys)
        self._memory.adopt(self._manager.start(example, keys, self._all))
        return self._manager

    def _reset(
        self, tensordict: TensorDictBase | None, tensordict_reset: TensorDictBase
    ) -> TensorDictBase:
        manager, mask = self.manager, self._mask(tensordict, "_reset")
        env_ids = self._all if mask is None else mask.nonzero()[:, 0]
        if len(env_ids):
            rng = Random(self._memory["rng"].index_select(0, env_ids))
            rng.uniform(1)  # moves the keys on, so that no two episodes get the same noise
            first = manager.start(tensordict_reset.reshape(-1)[env_ids], rng.keys, env_ids)
            self._memory.write(env_ids, first | {"rng": rng.keys})
        return self._write(manager, tensordict_reset)

    def _step(self, tensordict: TensorDictBase, next_tensordict: TensorDictBase) -> TensorDictBase:
        manager, before = self.manager, dict(self._memory)
        manager.advance(next_tensordict.reshape(-1), self._memory)
        self._memory.update(self._memory.changes(before, self._mask(tensordict, "_step")))
        return self._write(manager, next_tensordict)

    def _write(self, manager: ObservationManager, outputs: TensorDictBase) -> TensorDictBase:
        groups = TensorDict(manager.read(outputs.reshape(-1), self._memory), [len(self._all)])
        for name, group in groups.reshape(outputs.batch_size).items():
            outputs.set(name, group)
        return outputs

    def _mask(self, tensordict: TensorDictBase | None, key: str) -> Tensor | None:
        mask = None if tensordict is None else tensordict.get(key, None)
        return None if mask is None else mask.reshape(len(self._all))
