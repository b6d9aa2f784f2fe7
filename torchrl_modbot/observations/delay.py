"""Sensor latency: a term's value from a few steps ago."""

import torch
from torch import Tensor

from .. import checks
from ..task import queues
from ..task.memory import Memory
from ..task.random import Random
from .config import ObservationTermCfg

MAX_LAG = 1000  # control steps


def check_delay(cfg: ObservationTermCfg) -> None:
    longest = checks.integer("delay_max_lag", cfg.delay_max_lag, 0, MAX_LAG)
    checks.integer("delay_min_lag (at most delay_max_lag)", cfg.delay_min_lag, 0, longest)
    checks.number("delay_hold_prob", cfg.delay_hold_prob, 0, 1)
    checks.integer("delay_update_period", cfg.delay_update_period, 0, 1_000_000)


class Delay:
    """Keeps its queue and lags under `key`; a lag that all envs share is kept in `shared`."""

    def __init__(self, cfg: ObservationTermCfg, key: str, shared: Memory) -> None:
        self.is_shared = not cfg.delay_per_env
        self._cfg, self._shared = cfg, shared
        self._queue, self._lag, self._clock = f"{key}/queue", f"{key}/lag", f"{key}/clock"

    def __call__(self, value: Tensor, memory: Memory, rng: Random) -> Tensor:
        queue = queues.push(memory.get(self._queue), value, self._cfg.delay_max_lag + 1)
        memory[self._queue] = queue
        lag = self._shared[self._lag] if self.is_shared else self.next_lag(memory, rng)
        return queues.lagged(queue, lag)

    def next_lag(self, memory: Memory, rng: Random) -> Tensor:
        """Draw the first lags (n,), or move them on by a step."""
        cfg, period = self._cfg, self._cfg.delay_update_period
        lag, old = rng.integers(cfg.delay_min_lag, cfg.delay_max_lag), memory.get(self._lag)
        if old is None:
            if period:
                memory[self._clock] = rng.integers(0, period - 1 if cfg.delay_per_env_phase else 0)
        else:
            if period:
                memory[self._clock] = clock = (memory[self._clock] + 1) % period
                lag = torch.where(clock == 0, lag, old)
            if cfg.delay_hold_prob:
                lag = torch.where(rng.uniform(1).view(-1) < cfg.delay_hold_prob, old, lag)
        memory[self._lag] = lag
        return lag
