"""The shape of a network. Free of torch, so that the command line can import it."""

from dataclasses import dataclass
from typing import Annotated, Literal

import tyro

from .. import checks

MAX_WIDTH, MAX_DEPTH = 8192, 16


@dataclass(frozen=True)
class NetworkConfig:
    kind: Literal["mlp", "legs", "local"] = "mlp"
    """A plain MLP; per-leg layers that share their weights and talk through a masked mean; or
    one MLP that each leg runs on its own observation."""
    width: int = 128
    """Units in each hidden layer."""
    depth: int = 3
    """Hidden layers."""
    squash: Annotated[bool, tyro.conf.Suppress] = False
    """Actions are bounded by tanh, not by clipping. The algorithm decides this."""

    def __post_init__(self) -> None:
        checks.one_of("network kind", self.kind, ("mlp", "legs", "local"))
        checks.integer("network width", self.width, 1, MAX_WIDTH)
        checks.integer("network depth", self.depth, 1, MAX_DEPTH)
