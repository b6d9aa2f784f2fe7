"""The MAPPO of `modbot train --algo mappo`, on MPE's simple_spread. Needs: pip install mpe2

python examples/mappo_spread.py --agents 3 [--continuous]
"""

import functools
import itertools
from collections.abc import Callable

import torch
import tyro
from mpe2 import simple_spread_v4
from tensordict import TensorDictBase
from torchrl.data import Composite, Unbounded
from torchrl.envs import EnvBase, MarlGroupMapType, PettingZooWrapper, SerialEnv, Transform

from torchrl_modbot.policies.config import NetworkConfig
from torchrl_modbot.policies.networks import MLP
from torchrl_modbot.training.config import PPOConfig
from torchrl_modbot.training.mappo import MAPPO

EPISODE_STEPS, NUM_ACTIONS, ACTION = 25, 5, ("agents", "action")


class AsTeam(Transform):
    """Adds the shared reward, and maps continuous actions from around zero to MPE's 0 to 1."""

    def _step(self, tensordict: TensorDictBase, after: TensorDictBase) -> TensorDictBase:
        return after.set("reward", after["agents", "reward"].mean(-2))

    def _inv_call(self, tensordict: TensorDictBase) -> TensorDictBase:
        if tensordict[ACTION].is_floating_point():
            tensordict[ACTION] = (tensordict[ACTION] + 0.5).clamp(0, 1)
        return tensordict

    def transform_reward_spec(self, spec: Composite) -> Composite:
        return spec.set("reward", Unbounded((*spec.shape, 1)))


def spread(agents: int, continuous: bool) -> EnvBase:
    return PettingZooWrapper(
        simple_spread_v4.parallel_env(
            N=agents, max_cycles=EPISODE_STEPS, continuous_actions=continuous
        ),
        group_map=MarlGroupMapType.ALL_IN_ONE_GROUP,
        return_state=True,
        use_mask=True,
    )


def report(name: str, env: EnvBase, policy: Callable | None, episodes: int) -> float:
    """Print and return the mean return of an agent, from the same starts for every policy."""
    env.set_seed(10**6)
    with torch.no_grad():
        steps = env.rollout(
            EPISODE_STEPS * max(1, episodes // env.batch_size[0]), policy, break_when_any_done=False
        )
    returns = steps["next", "agents", "reward"].mean(-2).reshape(-1, EPISODE_STEPS).sum(1)
    print(f"{name}: return {returns.mean():.1f} +- {returns.std() / len(returns) ** 0.5:.1f}")
    return returns.mean().item()


def main(
    agents: int = 3,
    continuous: bool = False,
    steps: int = 12_000,
    num_envs: int = 8,
    episodes: int = 64,
) -> tuple[float, float]:
    """Returns the scores of the random policy and of the trained one."""
    torch.manual_seed(0)
    batch = SerialEnv(num_envs, functools.partial(spread, agents, continuous))
    baseline = report("random", batch, None, episodes)

    env, network = batch.append_transform(AsTeam()), NetworkConfig("mlp", width=64, depth=2)
    env.set_seed(0)
    inputs = env.observation_spec["agents", "observation"].shape[-1]
    controller = MLP(inputs, NUM_ACTIONS, network, gain=0.01)
    config = PPOConfig(
        horizon=2 * EPISODE_STEPS,
        epochs=4,
        minibatches=2,
        muon_rate=0.01,
        discount=0.9,
        gae_lambda=0.8,
        averaging=0.1,
        initial_std=0.5,
        critic=network,
    )
    learner = MAPPO(env, controller, config)
    iterations = max(1, steps // (num_envs * config.horizon))
    for iteration, data in enumerate(itertools.islice(learner.collector(), iterations)):
        learner.update(data, iteration)

    def act(tensordict: TensorDictBase) -> TensorDictBase:
        outputs = controller(tensordict["agents", "observation"])
        return tensordict.set(ACTION, outputs if continuous else outputs.argmax(-1))

    trained = report("trained", env, act, episodes)
    env.close()
    return baseline, trained


if __name__ == "__main__":
    tyro.cli(main)
