"""Each trainer on a GPU."""

import pytest
import safetensors.torch
import torch

from torchrl_modbot import TrainConfig, load_policy, train
from torchrl_modbot.policies.config import NetworkConfig
from torchrl_modbot.training.config import MAPPOConfig, PPOConfig, SACConfig

SMALL = {"num_envs": 6, "horizon": 2}
BATCH = 12


def run(out, algo, device, iterations, resume=False):
    critic = NetworkConfig("mlp", 24, 1)
    config = TrainConfig(
        steps=iterations * BATCH,
        algo=algo,
        device=str(device),
        pool=8,
        eval_bodies=0,
        network=NetworkConfig(width=24, depth=1),
        ppo=PPOConfig(**SMALL, minibatches=2, critic=critic),
        mappo=MAPPOConfig(
            **SMALL, minibatches=2, critic=critic, network=NetworkConfig("local", 24, 1)
        ),
        sac=SACConfig(
            **SMALL, updates=1, batch_size=8, replay_size=20, critic=NetworkConfig("legs", 24, 1)
        ),
    )
    options = {"max_episode_steps": 3}
    return train(out, config, resume=resume, env_options=options, show_progress=False)


@pytest.mark.parametrize("algo", ["ppo", "sac", "mappo"])
def test_a_resumed_run_equals_an_unbroken_one(device, tmp_path, algo):
    module = torch.get_device_module(device)
    users_stream = module.get_rng_state(device)
    result = run(tmp_path / "whole", algo, device, 3)
    assert torch.equal(module.get_rng_state(device), users_stream)

    run(tmp_path / "parts", algo, device, 2)
    run(tmp_path / "parts", algo, device, 3, resume=True)
    whole, parts = (
        safetensors.torch.load_file(tmp_path / name / "checkpoint.safetensors")
        for name in ("whole", "parts")
    )
    torch.testing.assert_close(parts, whole, rtol=0, atol=0)
    stored = load_policy(tmp_path / "whole").state_dict()
    torch.testing.assert_close(result.policy.state_dict(), stored, rtol=0, atol=0)  # on the CPU
