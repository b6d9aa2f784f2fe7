"""The optimisers of a network."""

import torch
from torch import Tensor, nn

from .learner import layer_dtype

_MIN_MATRIX_SIDE = 20  # smaller weights are output layers, whose rows must stay independent


def make_optimisers(
    modules: nn.Module, adam_rate: float, muon_rate: float, weight_decay: float = 0.0
) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers' matrices, unless its rate is zero, and Adam for the rest.

    `weight_decay` is Muon's alone.
    """
    matrices: list[Tensor] = []
    rest: list[Tensor] = []
    for weights in modules.parameters():
        is_hidden = weights.ndim == 2 and min(weights.shape) >= _MIN_MATRIX_SIDE
        (matrices if is_hidden and muon_rate > 0 else rest).append(weights)
    optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(rest, adam_rate, fused=True)]
    if matrices:
        optimisers.append(Muon(matrices, muon_rate, weight_decay))
    return optimisers


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step has its singular values pushed to one.

    `torch.optim.Muon` does the same one matrix at a time and always in bfloat16, which on a CPU
    without that type takes longer than all the rest of training.
    """

    MOMENTUM = 0.9
    ITERATIONS = 5
    COEFFICIENTS = (3.4445, -4.7750, 2.0315)  # of the quintic Newton-Schulz iteration

    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(matrices, {"lr": lr})
        self._dtype, self._weight_decay = layer_dtype(matrices[0].device), weight_decay

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        matrices = [weights for weights in group["params"] if weights.grad is not None]
        for rows in {len(weights) for weights in matrices}:
            self._step([weights for weights in matrices if len(weights) == rows], group["lr"])

    def _step(self, matrices: list[Tensor], rate: float) -> None:
        """Matrices of one height go through together, since columns of zeros change nothing."""
        rows, columns = len(matrices[0]), max(weights.shape[1] for weights in matrices)
        x = matrices[0].new_zeros(len(matrices), rows, columns)
        for weights, slot in zip(matrices, x, strict=True):
            assert weights.grad is not None
            if not self.state[weights]:
                self.state[weights]["momentum"] = torch.zeros_like(weights)
            momentum = self.state[weights]["momentum"].lerp_(weights.grad, 1 - self.MOMENTUM)
            slot[:, : weights.shape[1]] = weights.grad.lerp(momentum, self.MOMENTUM)

        x = (x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).to(self._dtype)
        a, b, c = self.COEFFICIENTS
        for _ in range(self.ITERATIONS):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)

        for weights, slot in zip(matrices, x.float(), strict=True):
            tall = max(1, rows / weights.shape[1]) ** 0.5
            weights.mul_(1 - rate * self._weight_decay).sub_(
                slot[:, : weights.shape[1]], alpha=rate * tall
            )
