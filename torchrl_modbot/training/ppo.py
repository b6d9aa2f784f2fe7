"""PPO for a policy that drives the whole robot."""

import copy

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import Tensor, nn

from ..body.hardware import JOINT_NAMES
from ..envs.modbot import ModBotEnv
from ..policies.policy import Policy
from .config import PPOConfig
from .heads import Gaussian
from .mirror import Mirror
from .on_policy import OnPolicy

_CRITIC_KEYS = ("observation", "privileged")


class PPO(OnPolicy):
    """The critic also sees the group "privileged"; "joint_mask" keeps empty slots out."""

    def __init__(self, env: ModBotEnv, policy: Policy, config: PPOConfig) -> None:
        actor = copy.deepcopy(policy.network).requires_grad_()
        head = Gaussian(actor, len(JOINT_NAMES), config.initial_std)
        super().__init__(env, config, head, policy.network, "joint_mask", _CRITIC_KEYS)
        self.policy = policy
        self.explorer = TensorDictSequential(
            TensorDictModule(self._actor_features, ["observation"], ["features"]),
            self._stochastic,
            selected_out_keys=["features", "action", "action_log_prob"],
        )
        self._mirrors = nn.ModuleDict()
        if config.mirror:
            groups = (*_CRITIC_KEYS, "joint_mask")
            self._mirrors.update({key: Mirror(env.observations.layout(key)) for key in groups})
            self._mirrors.update({"action": Mirror.of_actions()})
            self._mirrors.to(env.device)

    def _samples(self, batch: TensorDictBase) -> TensorDictBase:
        samples = super()._samples(batch)
        if not self._mirrors:
            return samples
        mirrored = samples.select("advantage", "value_target")
        mirrored.update({key: mirror(batch[key]) for key, mirror in self._mirrors.items()})
        mirrored["features"] = self._actor_features(mirrored["observation"])
        mirrored["critic_features"] = self._critic_features(mirrored)
        distribution = self._stochastic.get_dist(mirrored)
        mirrored["action_log_prob"] = distribution.log_prob(mirrored["action"])
        return torch.cat([samples, mirrored.select(*samples.keys())])

    def _actor_inputs(self, steps: TensorDictBase) -> Tensor:
        return steps["observation"]
