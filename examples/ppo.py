"""PPO on plain TorchRL, to read from top to bottom. `modbot train` is the tuned version.

python examples/ppo.py --steps 12288000 --backend fused
"""

import torch
import tyro
from tensordict.nn import AddStateIndependentNormalScale, TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import ObservationNorm
from torchrl.modules import MLP, IndependentNormal, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from torchrl_modbot import ModBotEnv, sample_bodies

HORIZON, EPOCHS, MINIBATCHES, DISCOUNT = 24, 2, 4, 0.97


def network(outputs: int) -> MLP:
    layers = MLP(93, outputs, num_cells=[128, 128], activation_class=nn.ELU)
    nn.init.zeros_(layers[-1].weight)  # so the robot starts by standing
    return layers


def main(steps: int = 12_288_000, num_envs: int = 512, backend: str = "fused") -> None:
    torch.manual_seed(0)
    bodies = sample_bodies(num_envs, seed=0)
    env = ModBotEnv(backend=backend, num_envs=num_envs, bodies=bodies, seed=0)
    seen = env.rollout(HORIZON, break_when_any_done=False)["observation"].flatten(0, 1)
    scale = seen.std(0) + 0.01
    env = env.append_transform(
        ObservationNorm(seen.mean(0), scale, ["observation"], standard_normal=True)
    )

    gaussian = nn.Sequential(network(18), AddStateIndependentNormalScale(18, init_value=-1.2))
    actor = ProbabilisticActor(
        TensorDictModule(gaussian, ["observation"], ["loc", "scale"]),
        in_keys=["loc", "scale"],
        distribution_class=IndependentNormal,
        return_log_prob=True,
    )
    critic = ValueOperator(network(1), in_keys=["observation"])
    advantage = GAE(gamma=DISCOUNT, lmbda=0.95, value_network=critic, average_gae=True)
    loss = ClipPPOLoss(actor, critic, entropy_coeff=0.002, loss_critic_type="l2")
    optimiser = torch.optim.Adam(loss.parameters(), lr=1e-3)

    collector = Collector(
        env,
        actor,
        frames_per_batch=num_envs * HORIZON,
        total_frames=steps,
        auto_register_policy_transforms=False,
    )
    for iteration, batch in enumerate(collector):
        if iteration % 20 == 0:
            reward = batch["next", "reward"].mean()
            print(f"{iteration * batch.numel():>11,} steps: reward {reward:.3f}")
        batch["next", "reward"] *= 1 - DISCOUNT  # keeps values near one
        with torch.no_grad():
            samples = advantage(batch).reshape(-1)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(samples)).chunk(MINIBATCHES):
                terms = loss(samples[rows])
                optimiser.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                nn.utils.clip_grad_norm_(loss.parameters(), 1.0)
                optimiser.step()
    collector.shutdown()


if __name__ == "__main__":
    tyro.cli(main)
