"""Wall time to a velocity error of 0.07 m/s on unseen bodies: ours against rsl_rl's PPO.

    pip install rsl-rl-lib
    python benchmarks/rsl_rl_ppo.py tune    # ranks SETTINGS on the fused kernel, which is quick
    python benchmarks/rsl_rl_ppo.py race    # the best on mujoco.batch, against our defaults

Both sides get the same task, bodies, privileged critic and cores. The clock includes building the
env and leaves out imports and the scoring that finds the crossing.
"""

import contextlib
import io
import tempfile
import time
from dataclasses import dataclass
from typing import Any, Literal

import torch
import tyro
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor

from torchrl_modbot import ModBotEnv, TrainConfig, sample_bodies, train
from torchrl_modbot.bench.workloads import stagger
from torchrl_modbot.body import held_out_bodies
from torchrl_modbot.envs.modbot.presets import preset_options
from torchrl_modbot.evaluation.scores import score
from torchrl_modbot.evaluation.walking import Controller

TARGET = 0.07  # m/s
CHECK_EVERY = 200_000  # steps
UNSEEN = held_out_bodies(128)


@dataclass(frozen=True)
class Settings:
    envs: int = 512
    epochs: int = 5
    minibatches: int = 4
    desired_kl: float = 0.02
    std: float = 0.3
    hidden: tuple[int, ...] = (128, 128, 128)
    discount: float = 0.97


SETTINGS = {
    "legged-gym": Settings(envs=1024, desired_kl=0.01, std=0.5, discount=0.99),
    "like-ours": Settings(),
    "bold": Settings(desired_kl=0.05),
    "small-batch": Settings(envs=256, desired_kl=0.03),
}


class VecEnv:
    """ModBotEnv as rsl_rl wants it."""

    num_actions, max_episode_length, device = 18, 1000, "cpu"

    def __init__(self, num_envs: int, backend: str, seed: int) -> None:
        options = {"bodies": sample_bodies(1000, seed), **preset_options("default")}
        self.env = ModBotEnv(num_envs=num_envs, backend=backend, seed=seed, **options)
        self.num_envs, self.cfg, self.current = num_envs, {}, stagger(self.env)

    def get_observations(self) -> TensorDict:
        return self.current.select("observation", "privileged")

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        stepped, self.current = self.env.step_and_maybe_reset(self.current.set("action", actions))
        reward, done, late = (stepped["next", key][:, 0] for key in ("reward", "done", "truncated"))
        # rsl_rl's own tasks scale their rewards by the control period.
        return self.get_observations(), reward * self.env.dt, done, {"time_outs": late}


def error(policy: Controller, backend: str = "fused") -> float:
    return score(policy, UNSEEN, backend=backend).summary()["velocity_error"]


def theirs(settings: Settings, backend: str, seed: int, limit: int) -> tuple[int, float, float]:
    """Steps and seconds until the target or `limit`, and the error there on `backend`."""
    torch.manual_seed(seed)
    network = {"class_name": "MLPModel", "hidden_dims": settings.hidden, "obs_normalization": True}
    noise = {"class_name": "GaussianDistribution", "init_std": settings.std}
    config = {
        "num_steps_per_env": 24,
        "save_interval": 10**9,
        "obs_groups": {"actor": ["observation"], "critic": ["observation", "privileged"]},
        "actor": {**network, "distribution_cfg": noise},
        "critic": network,
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": settings.epochs,
            "num_mini_batches": settings.minibatches,
            "desired_kl": settings.desired_kl,
            "gamma": settings.discount,
            "entropy_coef": 0.002,
            "use_mixed_precision": True,
        },
    }
    start, steps, batch = time.perf_counter(), 0, 24 * settings.envs
    with contextlib.redirect_stdout(io.StringIO()):
        runner = OnPolicyRunner(VecEnv(settings.envs, backend, seed), config)

    def policy(observation: Tensor) -> Tensor:
        return runner.get_inference_policy()(TensorDict(observation=observation))

    while True:
        runner.learn(CHECK_EVERY // batch)
        steps, paused = steps + CHECK_EVERY // batch * batch, time.perf_counter()
        if steps >= limit or (steps > 1_000_000 and error(policy) <= TARGET):
            return steps, paused - start, error(policy, backend)
        start += time.perf_counter() - paused


def ours(seed: int) -> tuple[int, float, float]:
    """Find the crossing by extending one run, then time the same run without the pauses."""

    def run(folder: str, steps: int, resume: bool = False) -> Any:
        config = TrainConfig(steps=steps, seed=seed, eval_bodies=0)
        return train(folder, config, resume=resume, show_progress=False)

    with tempfile.TemporaryDirectory() as search, tempfile.TemporaryDirectory() as timed:
        result = run(search, 1_000_000)
        while error(result.policy) > TARGET:
            result = run(search, result.steps + CHECK_EVERY, resume=True)
        start = time.perf_counter()
        result = run(timed, result.steps)
        return result.steps, time.perf_counter() - start, error(result.policy, "mujoco")


def main(
    mode: tyro.conf.Positional[Literal["tune", "race"]],
    only: str | None = None,
    seed: int = 0,
    limit: int = 6_000_000,
) -> None:
    """`only` picks one of SETTINGS."""
    line = "{}: {:,} steps, {:.1f} s, {:.3f} m/s"
    if mode == "tune":
        for name in [only] if only else SETTINGS:
            print(line.format(name, *theirs(SETTINGS[name], "fused", seed, limit)), flush=True)
        return
    own = ours(seed)
    print(line.format("torchrl-modbot", *own), flush=True)
    peer = theirs(SETTINGS[only or "like-ours"], "mujoco", seed, limit)
    print(line.format("rsl_rl", *peer), f"\nWe are {peer[1] / own[1]:.1f}x sooner")


if __name__ == "__main__":
    tyro.cli(main)
