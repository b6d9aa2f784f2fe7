"""The settings of a run. Free of torch, so that `modbot --help` is quick."""

from dataclasses import dataclass, field
from typing import Literal

from .. import checks
from ..policies.config import NetworkConfig


@dataclass(frozen=True)
class PPOConfig:
    num_envs: int = 1024
    horizon: int = 24
    """Steps of each env between updates."""
    epochs: int = 1
    minibatches: int = 8
    learning_rate: float = 3e-3
    """At the start; it falls linearly to zero."""
    discount: float = 0.97
    gae_lambda: float = 0.9
    clip: float = 0.2
    entropy_weight: float = 0.0
    initial_std: float = 0.4
    optimiser: str = "adam"
    muon_rate: float = 0.01

    def __post_init__(self) -> None:
        for name in ("num_envs", "horizon", "epochs"):
            checks.integer(name, getattr(self, name), 1)
        checks.integer("minibatches", self.minibatches, 1, self.num_envs * self.horizon // 2)
        checks.number("discount", self.discount, 0, 0.9999)
        for name in ("learning_rate", "gae_lambda", "clip", "entropy_weight"):
            checks.number(name, getattr(self, name), 0, 1)
        checks.number("initial_std", self.initial_std, 0.001, 10)


@dataclass(frozen=True)
class TrainConfig:
    """What a run learns, and how. A resumed run keeps these."""

    steps: int = 20_000_000
    """Env steps in all, rounded down to whole iterations (at least one)."""
    seed: int = 0
    algo: Literal["ppo"] = "ppo"
    backend: str = "fused"
    """The physics that training runs on."""
    device: str = "cpu"
    bodies: int = 1000
    """How many sampled bodies to train on."""
    eval_bodies: int = 64
    """How many unseen bodies the final policy is scored on, on C MuJoCo; 0 for none."""
    network: NetworkConfig = field(default_factory=NetworkConfig)
    ppo: PPOConfig = field(default_factory=PPOConfig)

    def __post_init__(self) -> None:
        checks.integer("steps", self.steps, 1)
        checks.integer("seed", self.seed, 0, 2**32 - 1)
        checks.one_of("algo", self.algo, ("ppo",))
        checks.integer("bodies", self.bodies, 1)
        checks.integer("eval_bodies", self.eval_bodies, 0, 100_000)
