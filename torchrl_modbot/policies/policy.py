"""The deterministic controller that every trainer produces."""

from typing import Any

from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from ..observations import GroupLayout
from .config import NetworkConfig
from .networks import actor_network


class Policy(TensorDictModuleBase):
    """Raw observations (..., layout.size) to actions (..., 18) from -1 to 1.

    Call it on a tensor, or on a TensorDict, to which it adds `"action"`.
    """

    def __init__(self, layout: GroupLayout, config: NetworkConfig) -> None:
        super().__init__()
        self.in_keys, self.out_keys = ["observation"], ["action"]
        self.layout, self.config = layout, config
        self.network = actor_network(layout, config)

    def forward(self, inputs: Any) -> Any:
        if isinstance(inputs, TensorDictBase):
            return inputs.set("action", self.act(inputs["observation"]))
        return self.act(inputs)

    def act(self, observation: Tensor) -> Tensor:
        if observation.shape[-1] != self.layout.size:
            names = ", ".join(term.name for term in self.layout.terms)
            raise ValueError(
                f"this policy takes {self.layout.size} numbers ({names}), got "
                f"{observation.shape[-1]}; build the env with observations=policy.observations"
            )
        action = self.network(observation.float())
        return action.tanh() if self.config.squash else action.clamp(-1, 1)

    @property
    def observations(self) -> dict[str, Any]:
        """The `observations` argument of an env that this policy can drive."""
        return {"observation": self.layout.to_config()}
