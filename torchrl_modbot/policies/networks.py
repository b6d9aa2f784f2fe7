"""Networks from a normalised observation to per-joint outputs or to a value."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ..body.hardware import NUM_JOINTS, NUM_SLOTS
from ..observations import GroupLayout
from .config import NetworkConfig


def mlp(
    inputs: int, outputs: int, config: NetworkConfig, output_gain: float = 1.0
) -> nn.Sequential:
    sizes = [inputs, *[config.width] * config.depth]
    hidden = [part for a, b in pairwise(sizes) for part in (_linear(a, b), nn.SiLU())]
    return nn.Sequential(*hidden, _linear(config.width, outputs, output_gain))


def actor_network(layout: GroupLayout, config: NetworkConfig) -> nn.Module:
    """(..., layout.size) to (..., 18), starting near zero: the robot stands."""
    return mlp(layout.size, NUM_JOINTS, config, output_gain=0.01)


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
