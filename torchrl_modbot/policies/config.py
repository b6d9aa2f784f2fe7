"""The shape of a network. Free of torch, so that the command line can import it."""

from dataclasses import dataclass
from typing import Literal

from .. import checks

MAX_WIDTH, MAX_DEPTH = 8192, 16


@dataclass(frozen=True)
class NetworkConfig:
    kind: Literal["mlp", "legs"] = "mlp"
    """A plain MLP, or per-leg layers that share their weights and talk through a masked mean."""
    width: int = 128
    """Units in each hidden layer."""
    depth: int = 2
    """Hidden layers."""

    def __post_init__(self) -> None:
        checks.one_of("network kind", self.kind, ("mlp", "legs"))
        checks.integer("network width", self.width, 1, MAX_WIDTH)
        checks.integer("network depth", self.depth, 1, MAX_DEPTH)
