"""The update that PPO and MAPPO share, on TorchRL's GAE and ClipPPOLoss. It knows no task."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.envs import EnvBase
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from ...policies.networks import MLP, Network
from ...policies.normaliser import Normaliser
from ..config import PPOConfig
from ..ranks import Ranks
from .heads import Decoder, Head
from .learner import Learner, follow, layer_dtype
from .mirror import Symmetry
from .optimiser import make_optimisers


class OnPolicy(Learner):
    """A subclass supplies the `explorer`, which must leave in the batch what the actor reads.

    Args:
        head: the actor, whose network is trained.
        average: a copy of that network, which follows its recent weights.
        mask_key: the entry that is 1 for the actions that count.
        critic_keys: the entries that the critic sees, side by side.
    """

    def __init__(
        self,
        env: EnvBase,
        config: PPOConfig,
        head: Head,
        average: Network,
        mask_key: str,
        critic_keys: Sequence[str],
    ) -> None:
        self.env, self.config, self.horizon = env, config, config.horizon
        device = torch.device(env.device or "cpu")
        self._dtype = layer_dtype(device)
        self._head, self._actor, self._average = head, head.decoder.network, average
        self._critic_keys = critic_keys
        self._symmetries: list[Symmetry] = []
        inputs = sum(env.observation_spec[key].shape[-1] for key in critic_keys)
        self._critic = MLP(inputs, 1, config.critic)
        self._value = Decoder(self._critic)
        trained = nn.ModuleDict({"actor": head, "critic": self._value})
        self.modules = nn.ModuleDict({"trained": trained, "average": average}).to(device)
        self.optimisers = make_optimisers(trained, config.learning_rate, config.muon_rate)

        self._stochastic = head.actor(mask_key)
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
            device=device,
        )

    def join(self, ranks: Ranks) -> None:
        """Take the first rank's weights, and from now on share gradients and statistics."""
        self.ranks = ranks
        for module in (*self._actor.modules(), *self._critic.modules()):
            if isinstance(module, Normaliser):
                module.gather = ranks.stack
        self._align_ranks()

    def update(self, batch: TensorDictBase, iteration: int) -> dict[str, float]:
        config = self.config
        with torch.no_grad():
            samples = self._samples(batch).reshape(-1)
        self._decay_rates(iteration * batch.numel() * self.ranks.count, config.rate_halving_steps)
        for _ in range(config.epochs):
            order = torch.randperm(len(samples), device=self.env.device)
            for rows in order.chunk(config.minibatches):
                minibatch = {key: x.index_select(0, rows) for key, x in samples.items()}
                losses = self._loss(TensorDict(minibatch, rows.shape))
                self._descend(losses, self._head, self._value)

        # Only now, so that the batch was learnt from with the statistics that collected it.
        self._observe(batch[:, -1])
        follow(self._average, self._actor, config.averaging * iteration)
        self._align_ranks()  # unlike processors round the same update differently
        metrics = {key: losses[key].item() for key in ("loss_critic", "clip_fraction", "kl_approx")}
        return metrics | self._head.metrics()

    def _align_ranks(self) -> None:
        tensors = (*self.modules.parameters(), *self.modules.buffers())
        self.ranks.copy_first([x for x in tensors if x.is_floating_point()])

    def _observe(self, steps: TensorDictBase) -> None:
        """Update the normalisers."""
        self._actor.observe(self._actor_inputs(steps))
        self._critic.observe(self._critic_inputs(steps))
        for symmetry in self._symmetries:
            symmetry.restore()

    def _samples(self, batch: TensorDictBase) -> TensorDictBase:
        """What the loss reads, (envs, horizon)."""
        samples = batch.select(*self._stochastic.in_keys, "action", "action_log_prob")
        samples["critic_features"] = self._critic_features(batch)
        value = self._value(samples["critic_features"])
        return samples.update(self._advantages(batch["next"], value))

    def _advantages(self, after: TensorDictBase, value: Tensor) -> TensorDictBase:
        # A step's next value is the following step's own, except where a trajectory breaks off.
        # There it comes from the terminal observation, from which a time-out bootstraps.
        breaks = after["done"][..., 0].clone()
        breaks[:, -1] = True
        next_value = value.roll(-1, dims=1)
        ends = after.select(*self._critic_keys)[breaks]
        next_value[breaks] = self._value(self._critic_features(ends))
        reward = after["reward"] * (1 - self.config.discount)  # keeps values near one
        outcome = after.select("done", "terminated").update(
            {"state_value": next_value, "reward": reward}
        )
        estimates = self._gae(TensorDict(state_value=value, next=outcome, batch_size=after.shape))
        return estimates.select("advantage", "value_target")

    @abstractmethod
    def _actor_inputs(self, steps: TensorDictBase) -> Tensor:
        """The rows from which the actor's normaliser takes its statistics."""

    def _actor_features(self, observation: Tensor) -> Tensor:
        return self._actor.encode(observation).to(self._dtype)

    def _critic_inputs(self, steps: TensorDictBase) -> Tensor:
        return torch.cat([steps[key] for key in self._critic_keys], dim=-1)

    def _critic_features(self, steps: TensorDictBase) -> Tensor:
        return self._critic.encode(self._critic_inputs(steps)).to(self._dtype)
