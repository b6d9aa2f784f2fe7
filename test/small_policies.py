"""Tiny untrained policies whose actions are large, and depend on every input."""

import torch

from torchrl_modbot import ModBotEnv, preset_options
from torchrl_modbot.policies.config import NetworkConfig
from torchrl_modbot.policies.policy import Policy


def small_policy(observations="default", **network):
    """`observations` is a preset's name or an env's argument."""
    if isinstance(observations, str):
        observations = preset_options(observations)["observations"]
    env = ModBotEnv(backend="mujoco", observations=observations)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        policy = Policy(env.observations.layout(), NetworkConfig(width=16, depth=2, **network))
        for name, tensor in policy.state_dict().items():
            if name.endswith("variance"):
                tensor.uniform_(0.5, 2)
            elif tensor.is_floating_point():
                tensor.normal_(0, 0.2)
    env.close()
    return policy.requires_grad_(False)
