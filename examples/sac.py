"""SAC on plain TorchRL, to read from top to bottom. `modbot train --algo sac` is the tuned version.

python examples/sac.py --steps 2000000 --body hexapod
"""

import torch
import tyro
from tensordict.nn import NormalParamExtractor, TensorDictModule, TensorDictSequential
from torch import nn
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.envs import ExplorationType, ObservationNorm, set_exploration_type
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal, ValueOperator
from torchrl.objectives import SACLoss, SoftUpdate

from torchrl_modbot import TEST_SET, ModBotEnv, preset_options

HORIZON, BATCH_SIZE, REPLAY_SIZE, DISCOUNT, ENTROPY_PER_JOINT = 2, 256, 100_000, 0.9, -0.2
SEEN = ("observation", "privileged")
ACTION_PENALTY = 0.1  # on the mean action's squared size; without it the robot learns to topple


def network(inputs: int, outputs: int) -> MLP:
    return MLP(inputs, outputs, num_cells=[128, 128], activation_class=nn.SiLU)


def main(
    steps: int = 2_000_000, num_envs: int = 256, body: str = "hexapod", backend: str = "fused"
) -> None:
    torch.manual_seed(0)
    # The preset adds the group "privileged", the torso's velocity, for the critics to see.
    options = preset_options("default")
    env = ModBotEnv(backend=backend, num_envs=num_envs, bodies=TEST_SET[body], seed=0, **options)
    # The agent acts on the joints that exist, so only they count towards its entropy.
    joints = env.robot.body.joint_mask[0].nonzero()[:, 0]
    random_steps = env.rollout(50, break_when_any_done=False).flatten()
    for key in SEEN:
        mean, scale = random_steps[key].mean(0), random_steps[key].std(0) + 0.01
        env = env.append_transform(ObservationNorm(mean, scale, [key], standard_normal=True))

    def fill_slots(own: torch.Tensor) -> torch.Tensor:
        return own.new_zeros(num_envs, 18).index_copy(1, joints, own)

    gaussian = nn.Sequential(network(93, 2 * len(joints)), NormalParamExtractor())
    actor = ProbabilisticActor(
        TensorDictModule(gaussian, ["observation"], ["loc", "scale"]),
        in_keys=["loc", "scale"],
        out_keys=["own_action"],
        distribution_class=TanhNormal,
    )
    critic = ValueOperator(
        network(96 + len(joints), 1), [*SEEN, "own_action"], ["state_action_value"]
    )
    loss = SACLoss(actor, critic, alpha_init=0.05, target_entropy=ENTROPY_PER_JOINT * len(joints))
    loss.make_value_estimator(gamma=DISCOUNT)
    targets = SoftUpdate(loss, tau=0.1)
    optimiser = torch.optim.Adam(loss.parameters(), lr=3e-3)
    replay = ReplayBuffer(storage=LazyTensorStorage(REPLAY_SIZE), batch_size=BATCH_SIZE)

    explorer = TensorDictSequential(actor, TensorDictModule(fill_slots, ["own_action"], ["action"]))
    collector = Collector(
        env,
        explorer,
        frames_per_batch=num_envs * HORIZON,
        total_frames=steps,
        auto_register_policy_transforms=False,
    )
    for iteration, batch in enumerate(collector):
        if iteration % 400 == 0:
            reward = batch["next", "reward"].mean()
            print(f"{iteration * batch.numel():>11,} steps: reward {reward:.3f}")
        replay.extend(batch.select(*SEEN, "own_action", "next").reshape(-1))
        sample = replay.sample()
        terms, (mean, _) = loss(sample), gaussian(sample["observation"])
        penalty = ACTION_PENALTY * mean.square().sum(-1).mean()
        optimiser.zero_grad()
        (terms["loss_actor"] + terms["loss_qvalue"] + terms["loss_alpha"] + penalty).backward()
        optimiser.step()
        targets.step()
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        reward = env.rollout(500, explorer, break_when_any_done=False)["next", "reward"].mean()
    print(f"Without noise: reward {reward:.3f}. Standing still earns about 1.14.")
    collector.shutdown()


if __name__ == "__main__":
    tyro.cli(main)
