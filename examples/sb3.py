"""Stable-Baselines3's PPO on the Gymnasium envs. Needs: pip install stable-baselines3

python examples/sb3.py --steps 3000000
"""

from typing import Any

import gymnasium
import numpy as np
import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

NAME, HORIZON = "torchrl_modbot:ModBot-v0", 24


class Batched(VecEnv):
    """A Gymnasium vector env behind SB3's own interface; both reset in the same step."""

    def __init__(self, env: gymnasium.vector.VectorEnv) -> None:
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> np.ndarray:
        return self.env.reset(seed=self._seeds[0])[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.env.step(self.actions)
        done, infos = terminated | truncated, [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(done):  # SB3 bootstraps a time-out from these
            infos[index]["terminal_observation"] = info["final_obs"][index]
            infos[index]["TimeLimit.truncated"] = not terminated[index]
        return observations, rewards, done, infos

    def close(self) -> None:
        self.env.close()

    def get_attr(self, name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, name) for _ in self._get_indices(indices)]

    def set_attr(self, name: str, value: Any, indices: Any = None) -> None:
        setattr(self.env, name, value)

    def env_method(self, name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [getattr(self.env, name)(*args, **kwargs)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def main(
    steps: int = 3_000_000, num_envs: int = 256, body: str = "hexapod", episode_steps: int = 1000
) -> None:
    options = {"body": body, "max_episode_steps": episode_steps}
    model = PPO(
        "MlpPolicy",
        Batched(gymnasium.make_vec(NAME, num_envs, **options)),
        learning_rate=1e-3,
        n_steps=HORIZON,
        batch_size=num_envs * HORIZON // 4,
        n_epochs=3,
        gamma=0.97,
        policy_kwargs={"log_std_init": -1.0},
        seed=0,
    )
    model.learn(steps)
    model.env.close()

    with Monitor(gymnasium.make(NAME, seed=1, **options)) as one_robot:  # SB3 takes it as it is
        mean_return, _ = evaluate_policy(model, one_robot, n_eval_episodes=3)
    print(f"reward per step: {mean_return / episode_steps:.3f}")


if __name__ == "__main__":
    tyro.cli(main)
