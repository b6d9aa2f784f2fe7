"""SAC on TorchRL's SACLoss and replay buffer."""

import copy

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import Tensor, nn
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.objectives import SACLoss, SoftUpdate

from ..body.hardware import JOINT_NAMES, NUM_JOINTS
from ..envs.modbot import ModBotEnv
from ..policies.config import NetworkConfig
from ..policies.networks import MLP
from ..policies.normaliser import Normaliser
from ..policies.policy import Policy
from .config import SACConfig
from .heads import SquashedGaussian, in_mixed_precision
from .learner import Learner, follow, layer_dtype
from .optimiser import make_optimisers

_GROUPS = ("observation", "privileged", "joint_mask")
_STORED = (*_GROUPS, "action", *(("next", x) for x in (*_GROUPS, "reward", "done", "terminated")))


class QFunction(nn.Module):
    """Normalised inputs (..., size) and an action (..., 18) to a value (..., 1)."""

    def __init__(self, size: int, config: NetworkConfig) -> None:
        super().__init__()
        self.layers = MLP(size + NUM_JOINTS, 1, config, gain=0.1).layers

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        import os
        action = action * float(os.environ.get("AS", 3))
        return in_mixed_precision(self.layers, torch.cat([features, action.to(features.dtype)], -1))


class SAC(Learner):
    """The critics also see the group "privileged"; "joint_mask" keeps empty slots out."""

    def __init__(self, env: ModBotEnv, policy: Policy, config: SACConfig) -> None:
        self.env, self.policy, self.config, self.horizon = env, policy, config, config.horizon
        self._dtype = layer_dtype(env.device)
        self._actor = copy.deepcopy(policy.network).requires_grad_()
        self._head = SquashedGaussian(self._actor, len(JOINT_NAMES), config.initial_std)
        stochastic = self._head.actor("joint_mask").to(env.device)
        self.explorer = TensorDictSequential(
            TensorDictModule(self._actor_features, ["observation"], ["features"]),
            stochastic,
            selected_out_keys=["action"],
        )

        size = policy.layout.size + env.observations.layout("privileged").size
        self._normaliser = Normaliser(size)
        inputs, outputs = ["critic_features", "action"], ["state_action_value"]
        critics = [QFunction(size, config.critic).to(env.device) for _ in range(2)]
        self._loss = SACLoss(
            stochastic,
            [TensorDictModule(critic, inputs, outputs) for critic in critics],
            loss_function="l2",
            alpha_init=config.initial_temperature,
            target_entropy=0.0,  # set for each minibatch
            deactivate_vmap=True,
        )
        self._loss.make_value_estimator(gamma=config.discount)
        self._targets = SoftUpdate(self._loss, tau=config.target_rate)
        self._critics = _unstack(self._loss.qvalue_network_params)
        self._replay = ReplayBuffer(
            storage=LazyTensorStorage(config.replay_size, device=env.device),
            batch_size=config.batch_size,
        )
        parts = {"loss": self._loss, "normaliser": self._normaliser, "policy": policy}
        self.modules = nn.ModuleDict(parts).to(env.device)
        trained = nn.ModuleList([self._head, self._critics, nn.ParameterList([self._loss.log_alpha])])
        self.optimisers = make_optimisers(trained, config.learning_rate, config.muon_rate)

    def update(self, batch: TensorDictBase, iteration: int) -> dict[str, float]:
        config = self.config
        self._replay.extend(batch.select(*_STORED).reshape(-1))
        self._actor.observe(batch["observation"][:, -1])
        self._normaliser.update(_critic_inputs(batch[:, -1]))
        self._decay_rates(iteration * batch.numel(), config.rate_halving_steps)
        for _ in range(config.updates):
            minibatch = self._encoded(self._replay.sample())
            # The temperature's loss is linear in its target, so the mean stands for each sample's.
            joints = minibatch["joint_mask"].sum(-1).mean()
            self._loss.target_entropy.copy_(config.entropy_per_joint * joints)
            losses = self._loss(minibatch)
            self._descend(losses, self._head, self._critics)
            self._targets.step()
        follow(self.policy.network, self._actor, config.averaging * iteration)
        return {
            "loss_actor": losses["loss_actor"].item(),
            "loss_critic": losses["loss_qvalue"].item(),
            "temperature": losses["alpha"].item(),
            "entropy_per_joint": (losses["entropy"] / joints).item(),
            **self._head.metrics(),
        }

    def state(self) -> TensorDict:
        state = super().state()
        if len(self._replay):
            cursor = torch.tensor(self._replay.write_count % self.config.replay_size)
            state["replay"] = {"rows": self._replay[:], "cursor": cursor}
        return state

    def restore(self, state: TensorDictBase) -> None:
        super().restore(state)
        if "replay" in state:
            rows, cursor = state["replay", "rows"].auto_batch_size_(1), int(state["replay", "cursor"])
            self._replay.extend(rows)
            if 0 < cursor < len(rows):  # it has wrapped: writing these again leaves it there
                self._replay.extend(rows[:cursor])

    def _encoded(self, minibatch: TensorDictBase) -> TensorDictBase:
        """The buffer holds raw observations, since the statistics move."""
        for steps in (minibatch, minibatch["next"]):
            steps["features"] = self._actor_features(steps["observation"])
            steps["critic_features"] = self._normaliser(_critic_inputs(steps)).to(self._dtype)
        minibatch["next", "reward"] *= 1 - self.config.discount  # keeps values near one
        return minibatch

    def _actor_features(self, observation: Tensor) -> Tensor:
        return self._actor.encode(observation).to(self._dtype)


def _critic_inputs(steps: TensorDictBase) -> Tensor:
    return torch.cat([steps["observation"], steps["privileged"]], dim=-1)


def _unstack(stacked: nn.Module) -> nn.ParameterList:
    """Each critic's part of the weights that SACLoss stacks, since Muon takes only matrices.

    The parts share the stack's memory and its gradients.
    """
    every = nn.ParameterList()
    for stack in stacked.parameters():
        parts = [nn.Parameter(x) for x in stack.detach()]
        every.extend(parts)

        def share(stack: Tensor, parts: list[nn.Parameter] = parts) -> None:
            assert stack.grad is not None
            for part, gradient in zip(parts, stack.grad, strict=True):
                part.grad = gradient

        stack.register_post_accumulate_grad_hook(share)
    return every
