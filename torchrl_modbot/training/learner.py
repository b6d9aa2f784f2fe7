"""What the training loop needs of an algorithm."""

from abc import ABC, abstractmethod

import torch
from tensordict import TensorDict, TensorDictBase
from torch import nn

from ..policies.policy import Policy


class Learner(ABC):
    policy: Policy
    """The deterministic controller so far."""
    explorer: nn.Module
    """Acts in the collector."""
    horizon: int
    """Steps of each env in a batch."""
    modules: nn.Module
    """Every weight and statistic, for checkpoints."""
    optimisers: list[torch.optim.Optimizer]

    @abstractmethod
    def update(self, batch: TensorDictBase, iteration: int) -> dict[str, float]:
        """Learn from batch number `iteration`, of shape (envs, horizon); return metrics."""

    def state(self) -> TensorDict:
        """All that `restore` needs to go on exactly."""
        moments = {
            f"{number}.{parameter}": values
            for number, optimiser in enumerate(self.optimisers)
            for parameter, values in optimiser.state_dict()["state"].items()
        }
        return TensorDict(modules=dict(self.modules.state_dict()), optimisers=moments)

    def restore(self, state: TensorDictBase) -> None:
        self.modules.load_state_dict(state["modules"].to_dict())
        stored = [optimiser.state_dict() for optimiser in self.optimisers]
        for key, values in state.get("optimisers", {}).items():
            number, parameter = map(int, key.split("."))
            stored[number]["state"][parameter] = values.to_dict()
        for optimiser, contents in zip(self.optimisers, stored, strict=True):
            optimiser.load_state_dict(contents)


def layer_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively, which is about three times as fast."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        native = device.type == "cpu" and any(map(capabilities.get, ("avx512_bf16", "amx_bf16")))
    return torch.bfloat16 if native else torch.float32
