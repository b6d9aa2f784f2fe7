"""PPO on TorchRL's GAE and ClipPPOLoss."""

import copy
import math

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import InteractionType, TensorDictModule, TensorDictSequential
from torch import Tensor, nn
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from ..body.hardware import JOINT_NAMES, NUM_SLOTS
from ..envs.modbot import ModBotEnv
from ..policies.distributions import MaskedNormal
from ..policies.networks import MLP, Network
from ..policies.policy import Policy
from .config import PPOConfig
from .learner import Learner, layer_dtype
from .mirror import Mirror
from .optimiser import make_optimisers

MAX_GRADIENT_NORM = 1.0


class Decoder(nn.Module):
    """Runs a network's layers in its features' dtype, on float32 weights; returns float32."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Tensor:
        low = features.dtype == torch.bfloat16
        with torch.autocast(features.device.type, torch.bfloat16, enabled=low):
            return self.network.decode(features).float()


class Gaussian(nn.Module):
    """The mean action and its log standard deviation, which is the same for every leg."""

    def __init__(self, network: Network, initial_std: float) -> None:
        super().__init__()
        self.mean = Decoder(network)
        self.log_scale = nn.Parameter(torch.full((len(JOINT_NAMES),), math.log(initial_std)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        loc = self.mean(features)
        return loc, self.log_scale.repeat(NUM_SLOTS).expand_as(loc)


class PPO(Learner):
    """The critic also sees the group "privileged"; "joint_mask" keeps empty slots out."""

    def __init__(self, env: ModBotEnv, policy: Policy, config: PPOConfig) -> None:
        self.config, self.horizon, self.policy = config, config.horizon, policy
        self._dtype = layer_dtype(env.device)
        layouts = {
            key: env.observations.layout(key) for key in ("observation", "privileged", "joint_mask")
        }
        self._actor = copy.deepcopy(policy.network).requires_grad_()
        self._critic = MLP(policy.layout.size + layouts["privileged"].size, 1, config.critic)
        self._gaussian, self._value = (
            Gaussian(self._actor, config.initial_std),
            Decoder(self._critic),
        )
        trained = nn.ModuleDict({"actor": self._gaussian, "critic": self._value})
        self.modules = nn.ModuleDict({"trained": trained, "policy": policy}).to(env.device)
        self.optimisers = make_optimisers(trained, config.learning_rate, config.muon_rate)
        self._mirrors = nn.ModuleDict()
        if config.mirror:
            self._mirrors.update({key: Mirror(layout) for key, layout in layouts.items()})
            self._mirrors.update({"action": Mirror.of_actions()})
            self._mirrors.to(env.device)

        self._stochastic = ProbabilisticActor(
            TensorDictModule(self._gaussian, ["features"], ["loc", "log_scale"]),
            in_keys={"loc": "loc", "log_scale": "log_scale", "mask": "joint_mask"},
            distribution_class=MaskedNormal,
            return_log_prob=True,
            default_interaction_type=InteractionType.RANDOM,
        )
        self.explorer = TensorDictSequential(
            TensorDictModule(self._actor_features, ["observation"], ["features"]),
            self._stochastic,
            selected_out_keys=["features", "action", "action_log_prob"],
        )
        self._gae = GAE(
            gamma=config.discount,
            lmbda=config.gae_lambda,
            value_network=None,
            average_gae=True,
            vectorized=False,
        )
        self._loss = ClipPPOLoss(
            self._stochastic,
            TensorDictModule(self._value, ["critic_features"], ["state_value"]),
            clip_epsilon=config.clip,
            entropy_bonus=config.entropy_weight > 0,
            entropy_coeff=config.entropy_weight,
            loss_critic_type="l2",
            functional=False,
            log_explained_variance=False,
            device=env.device,
        )

    def update(self, batch: TensorDictBase, iteration: int) -> dict[str, float]:
        config = self.config
        samples = self._samples(batch)
        # The schedule does not depend on the run's length, so a run can be extended exactly.
        decay = 1 / (1 + iteration * batch.numel() / config.rate_halving_steps)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * decay
        for _ in range(config.epochs):
            for rows in torch.randperm(len(samples), device=batch.device).chunk(config.minibatches):
                minibatch = {key: x.index_select(0, rows) for key, x in samples.items()}
                losses = self._descend(TensorDict(minibatch, rows.shape))

        # Only now, so that the batch was learnt from with the statistics that it was collected with.
        self._actor.observe(batch["observation"][:, -1])
        self._critic.observe(self._critic_inputs(batch[:, -1]))
        self._average(iteration)
        metrics = {key: losses[key].item() for key in ("loss_critic", "clip_fraction", "kl_approx")}
        return metrics | {"action_std": self._gaussian.log_scale.exp().mean().item()}

    def _descend(self, minibatch: TensorDictBase) -> TensorDictBase:
        losses = self._loss(minibatch)
        self.modules.zero_grad()
        sum(x for key, x in losses.items() if key.startswith("loss_")).backward()
        for network in (self._gaussian, self._value):
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        for optimiser in self.optimisers:
            optimiser.step()
        return losses

    @torch.no_grad()
    def _samples(self, batch: TensorDictBase) -> TensorDictBase:
        """The batch as a flat table of what the loss reads."""
        samples = batch.select("features", "joint_mask", "action", "action_log_prob")
        samples["critic_features"] = self._critic_features(batch)
        samples.update(self._advantages(batch["next"], self._value(samples["critic_features"])))
        if self._mirrors:
            mirrored = samples.select("advantage", "value_target")
            mirrored.update({key: mirror(batch[key]) for key, mirror in self._mirrors.items()})
            mirrored["features"] = self._actor_features(mirrored["observation"])
            mirrored["critic_features"] = self._critic_features(mirrored)
            mirrored["action_log_prob"] = self._stochastic.get_dist(mirrored).log_prob(
                mirrored["action"]
            )
            samples = torch.cat([samples, mirrored.select(*samples.keys())])
        return samples.reshape(-1)

    def _advantages(self, after: TensorDictBase, value: Tensor) -> TensorDictBase:
        # A step's next value is the following step's own, except where a trajectory breaks off.
        # There it comes from the terminal observation, from which a time-out bootstraps.
        breaks = after["done"][..., 0].clone()
        breaks[:, -1] = True
        next_value = value.roll(-1, dims=1)
        ends = after.select("observation", "privileged")[breaks]
        next_value[breaks] = self._value(self._critic_features(ends))
        reward = after["reward"] * (1 - self.config.discount)  # keeps values near one
        outcome = after.select("done", "terminated").update(
            {"state_value": next_value, "reward": reward}
        )
        estimates = self._gae(TensorDict(state_value=value, next=outcome, batch_size=after.shape))
        return estimates.select("advantage", "value_target")

    @torch.no_grad()
    def _average(self, iteration: int) -> None:
        """The policy is a mean of recent weights, which removes most of the gradient's noise."""
        weight = 1 / (1 + self.config.averaging * iteration)
        pairs = zip(self.policy.network.parameters(), self._actor.parameters(), strict=True)
        for average, latest in pairs:
            average.lerp_(latest, weight)
        for kept, latest in zip(self.policy.network.buffers(), self._actor.buffers(), strict=True):
            kept.copy_(latest)

    def _actor_features(self, observation: Tensor) -> Tensor:
        return self._actor.encode(observation).to(self._dtype)

    def _critic_inputs(self, steps: TensorDictBase) -> Tensor:
        return torch.cat([steps["observation"], steps["privileged"]], dim=-1)

    def _critic_features(self, steps: TensorDictBase) -> Tensor:
        return self._critic.encode(self._critic_inputs(steps)).to(self._dtype)
