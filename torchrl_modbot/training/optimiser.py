"""The optimisers of a network, and their schedule."""

import torch
from torch import nn

_MIN_MATRIX_SIDE = 20  # smaller weights are output layers, whose rows must stay independent


def make_optimisers(
    modules: nn.Module, adam_rate: float, muon_rate: float
) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers' matrices, unless its rate is zero, and Adam for the rest."""
    matrices, rest = [], []
    for weights in modules.parameters():
        is_hidden = weights.ndim == 2 and min(weights.shape) >= _MIN_MATRIX_SIDE
        (matrices if is_hidden and muon_rate > 0 else rest).append(weights)
    optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(rest, adam_rate, fused=True)]
    if matrices:
        optimisers.append(torch.optim.Muon(matrices, muon_rate, weight_decay=0, momentum=0.9))
    return optimisers
