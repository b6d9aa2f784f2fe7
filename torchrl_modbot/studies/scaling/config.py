"""The study's settings. Free of torch, so that `modbot --help` is quick."""

from dataclasses import dataclass
from typing import NamedTuple

from ... import checks


class Trial(NamedTuple):
    pool: int
    steps: int
    seed: int

    @property
    def name(self) -> str:
        return f"pool-{self.pool}-steps-{self.steps}-seed-{self.seed}"


@dataclass(frozen=True)
class ScalingConfig:
    largest_pool: int = 1024
    """Pools double from 1 up to this. For one seed, each contains the last."""
    steps: int = 5_000_000
    """Env steps of each run."""
    seeds: int = 3
    control_pool: int = 4
    """This pool is also trained for longer, to tell more bodies from more practice."""
    control_factor: int = 3
    eval_bodies: int = 128
    """Unseen in-range bodies; half as many are drawn out of range."""

    def __post_init__(self) -> None:
        checks.integer("largest_pool", self.largest_pool, 1, 1 << 17)
        checks.integer("steps", self.steps, 1)
        checks.integer("seeds", self.seeds, 1, 100)
        checks.integer("control_pool", self.control_pool, 1, 1 << 17)
        checks.integer("control_factor", self.control_factor, 2)
        checks.integer("eval_bodies", self.eval_bodies, 2, 100_000)

    def trials(self) -> list[Trial]:
        """The longest come first, so that the workers finish together."""
        settings = [(self.control_pool, self.steps * self.control_factor)]
        settings += [(2**power, self.steps) for power in range(self.largest_pool.bit_length())]
        return [Trial(pool, steps, seed) for pool, steps in settings for seed in range(self.seeds)]


QUICK = ScalingConfig(steps=2_500_000, eval_bodies=64)
