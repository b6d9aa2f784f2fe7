"""Envs under torch's global modes, against the same envs without them."""

import pytest
import torch

from torchrl_modbot import HopperEnv, ModBotEnv, chunked, per_leg
from torchrl_modbot.observations import ObservationGroupCfg, ObservationTermCfg

OPTIONS = {"num_envs": 2, "seed": 0, "max_episode_steps": 3}
OWN_TERM = ObservationTermCfg(lambda robot: robot.command, history_length=2)
ENVS = {
    "own term": lambda: ModBotEnv(
        observations={"observation": ObservationGroupCfg({"own": OWN_TERM})}, **OPTIONS
    ),
    "views": lambda: chunked(per_leg(ModBotEnv(**OPTIONS)), 2),
    "pixels": lambda: HopperEnv(from_pixels=True, render_width=8, render_height=8, **OPTIONS),
}


def roll(env):
    torch.manual_seed(0)  # for the actions
    return env.rollout(4, break_when_any_done=False).to_dict()


@pytest.mark.parametrize("name", ENVS)
def test_an_env_goes_on_after_a_spell_in_inference_mode(name):
    results = []
    for mode in (torch.inference_mode, torch.no_grad):
        env = ENVS[name]()
        with mode():
            first = roll(env)
        env.reset(state=env.get_state())
        results.append((first, roll(env)))
        env.close()
    torch.testing.assert_close(*results, rtol=0, atol=0)
