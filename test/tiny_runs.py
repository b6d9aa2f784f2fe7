"""Settings with which an iteration of any algorithm takes milliseconds."""

import safetensors.torch

from torchrl_modbot import TrainConfig
from torchrl_modbot.policies.config import NetworkConfig
from torchrl_modbot.training.config import MAPPOConfig, PPOConfig, SACConfig

SMALL = {"num_envs": 8, "horizon": 6}
BATCH = 8 * 6
SHORT_EPISODES = {"max_episode_steps": 7}
_NARROW = NetworkConfig(width=24)


def tiny_config(iterations, pool=20):
    return TrainConfig(
        steps=iterations * BATCH,
        pool=pool,
        eval_bodies=0,
        network=_NARROW,
        ppo=PPOConfig(**SMALL, critic=_NARROW),
        sac=SACConfig(**SMALL, batch_size=64, replay_size=200),
        mappo=MAPPOConfig(**SMALL, critic=_NARROW, network=NetworkConfig("local", 24, 2)),
    )


def checkpoint(out):
    return safetensors.torch.load_file(out / "checkpoint.safetensors")
