"""PPO on TorchRL's GAE and ClipPPOLoss."""

import math

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import InteractionType, TensorDictModule, TensorDictSequential
from torch import Tensor, nn
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from ..body.hardware import NUM_JOINTS
from ..envs.modbot import ModBotEnv
from ..policies.config import NetworkConfig
from ..policies.distributions import MaskedNormal
from ..policies.networks import mlp
from ..policies.normaliser import Normaliser
from ..policies.policy import Policy
from .config import PPOConfig
from .learner import Learner, layer_dtype

MAX_GRADIENT_NORM = 1.0


class InPrecision(nn.Module):
    """Runs `network` in its input's dtype on float32 weights, and returns float32."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=x.dtype == torch.bfloat16):
            return self.network(x).float()


class Gaussian(nn.Module):
    def __init__(self, network: nn.Module, initial_std: float) -> None:
        super().__init__()
        self.loc = InPrecision(network)
        self.log_scale = nn.Parameter(torch.full((NUM_JOINTS,), math.log(initial_std)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        loc = self.loc(features)
        return loc, self.log_scale.expand_as(loc)


class PPO(Learner):
    def __init__(self, env: ModBotEnv, network: NetworkConfig, config: PPOConfig) -> None:
        self.config, self.horizon = config, config.horizon
        layout, extra = env.observations.layout(), env.observations.layout("privileged").size
        self.dtype = layer_dtype(env.device)
        self.policy = Policy(layout, network)
        self.privileged = Normaliser(extra)
        self.gaussian = Gaussian(self.policy.network, config.initial_std)
        self.critic = InPrecision(mlp(layout.size + extra, 1, NetworkConfig()))
        self.modules = nn.ModuleDict(
            {
                "policy": self.policy,
                "gaussian": self.gaussian,
                "critic": self.critic,
                "privileged": self.privileged,
            }
        ).to(env.device)
        actor = ProbabilisticActor(
            TensorDictModule(self.gaussian, ["features"], ["loc", "log_scale"]),
            in_keys={"loc": "loc", "log_scale": "log_scale", "mask": "joint_mask"},
            distribution_class=MaskedNormal,
            return_log_prob=True,
            default_interaction_type=InteractionType.RANDOM,
        )
        self.explorer = TensorDictSequential(
            TensorDictModule(self._features, ["observation"], ["features"]),
            actor,
            selected_out_keys=["features", "action", "action_log_prob"],
        )
        self.loss = ClipPPOLoss(
            actor,
            TensorDictModule(self.critic, ["critic_features"], ["state_value"]),
            clip_epsilon=config.clip,
            entropy_bonus=config.entropy_weight > 0,
            entropy_coeff=config.entropy_weight,
            loss_critic_type="l2",
            functional=False,
            log_explained_variance=False,
            device=env.device,
        )
        self.gae = GAE(
            gamma=config.discount,
            lmbda=config.gae_lambda,
            value_network=None,
            average_gae=True,
            vectorized=False,
        )
        parameters = list(self.modules.parameters())
        if config.optimiser == "adam":
            self.optimisers = [torch.optim.Adam(parameters, config.learning_rate, fused=True)]
        else:
            hidden = [p for p in parameters if p.ndim == 2 and min(p.shape) > 20]
            rest = [p for p in parameters if not any(p is h for h in hidden)]
            self.optimisers = [
                torch.optim.Adam(rest, config.learning_rate, fused=True),
                torch.optim.Muon(hidden, config.muon_rate, weight_decay=0, momentum=0.9),
            ]

    def _features(self, observation: Tensor) -> Tensor:
        return self.policy.normaliser(observation).to(self.dtype)

    def _critic_features(self, features: Tensor, privileged: Tensor) -> Tensor:
        return torch.cat([features, self.privileged(privileged).to(self.dtype)], dim=-1)

    def update(self, batch: TensorDictBase, progress: float) -> dict[str, float]:
        samples = self._samples(batch)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * (1 - progress)
        for _ in range(self.config.epochs):
            for rows in torch.randperm(len(samples)).chunk(self.config.minibatches):
                losses = self.loss(
                    samples.apply(lambda x: x.index_select(0, rows), batch_size=[len(rows)])
                )
                self.modules.zero_grad()
                sum(x for key, x in losses.items() if key.startswith("loss_")).backward()
                for net in (self.gaussian, self.critic):
                    nn.utils.clip_grad_norm_(net.parameters(), MAX_GRADIENT_NORM, foreach=True)
                for optimiser in self.optimisers:
                    optimiser.step()
        self.policy.normaliser.update(batch["observation"][:, -1])
        self.privileged.update(batch["privileged"][:, -1])
        return {k: losses[k].item() for k in ("loss_critic", "clip_fraction", "kl_approx")} | {
            "std": self.gaussian.log_scale.exp().mean().item()
        }

    @torch.no_grad()
    def _samples(self, batch: TensorDictBase) -> TensorDictBase:
        critic_features = self._critic_features(batch["features"], batch["privileged"])
        value = self.critic(critic_features)
        # A step's next value is the following step's own, except where a trajectory breaks off.
        after = batch["next"]
        breaks = after["done"].squeeze(-1).clone()
        breaks[:, -1] = True
        next_value = value.roll(-1, dims=1)
        next_value[breaks] = self.critic(
            self._critic_features(
                self._features(after["observation"][breaks]), after["privileged"][breaks]
            )
        )
        outcome = after.select("done", "terminated").update(
            {"state_value": next_value, "reward": after["reward"] * (1 - self.config.discount)}
        )
        estimates = self.gae(
            TensorDict(state_value=value, next=outcome, batch_size=batch.batch_size)
        )
        samples = batch.select("features", "joint_mask", "action", "action_log_prob")
        samples.update(estimates.select("advantage", "value_target"))
        return samples.set("critic_features", critic_features).reshape(-1)
