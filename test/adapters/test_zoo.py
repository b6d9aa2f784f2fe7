"""The PettingZoo env, against PettingZoo's own tests and a twin of the TorchRL env."""

import numpy as np
import pytest
import torch
from driving import step
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.test.state_test import test_parallel_env as check_state

from torchrl_modbot import TEST_SET, ModBotEnv, preset_options
from torchrl_modbot.adapters import parallel_env

SLOW_BACKENDS = [pytest.param(name, marks=pytest.mark.slow) for name in ("mjx", "mujoco-torch")]


def standing(env):
    return {agent: np.zeros(3) for agent in env.agents}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("body", ["tripod", "quadruped", "pentapod", "hexapod"])
def test_pettingzoos_checks(body, continuous):
    def make():
        return parallel_env(body, continuous_actions=continuous, max_episode_steps=15)

    assert make().possible_agents == [f"leg_{slot}" for slot in sorted(TEST_SET[body].slots)]
    parallel_api_test(make(), num_cycles=20)
    parallel_seed_test(make, num_cycles=20)
    check_state(make())


@pytest.mark.parametrize("backend", ["mujoco", *SLOW_BACKENDS])
def test_other_backends_and_observations(backend):
    observations = preset_options("sim2real")["observations"]
    env = parallel_env("quadruped", backend=backend, observations=observations, max_episode_steps=2)
    parallel_api_test(env, num_cycles=3)
    assert all(x in env.observation_space(agent) for agent, x in env.reset()[0].items())
    assert env.state() in env.state_space
    env.close()


@pytest.mark.parametrize(("continuous", "choice"), [(True, [-0.5, 0, 1]), (False, 25 + 10 + 4)])
def test_an_agent_drives_its_own_slot(continuous, choice):
    body = TEST_SET["tripod"]
    env, twin = parallel_env(body, continuous_actions=continuous), ModBotEnv(bodies=body, seed=4)
    env.reset(seed=4)
    twin.reset()
    slot, action = body.slots[1], torch.zeros(1, 6, 3)
    action[0, slot] = torch.tensor([-0.5, 0, 1])
    others = standing(env) if continuous else dict.fromkeys(env.agents, 62)
    observations, rewards, *_ = env.step(others | {f"leg_{slot}": choice})
    expected = step(twin, action.flatten(1))
    np.testing.assert_array_equal(env.state(), expected["observation"][0])
    assert observations[f"leg_{slot}"][11:14].tolist() == [-0.5, 0, 1]
    assert rewards == dict.fromkeys(env.agents, expected["reward"].item())


def test_seeds_matter_and_episodes_differ():
    env, starts = parallel_env(seed=0), []
    for seed in (None, None, 1, 0):
        env.reset(seed=seed)
        starts.append(env.state().tobytes())
    assert starts[0] == starts[3]
    assert len(set(starts)) == 3


@pytest.mark.parametrize("falls", [True, False])
def test_a_fall_terminates_and_the_time_limit_truncates(falls):
    env = parallel_env(max_episode_steps=9 if falls else 1)
    env.reset(seed=0)
    if falls:
        state = env.modbot.get_state()
        state["qpos"][0, 3:7] = torch.tensor([0.0, 1, 0, 0])  # upside down
        env.modbot.reset(state=state)
    _, _, terminations, truncations, _ = env.step(standing(env))
    assert (set(terminations.values()), set(truncations.values())) == ({falls}, {not falls})
    assert env.agents == []
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})


def test_render():
    env = parallel_env(render_mode="rgb_array", render_width=24, render_height=16)
    env.reset()
    np.testing.assert_array_equal(env.render(), env.modbot.render()[0])
    assert env.render().shape == (16, 24, 3)
    env.close()


def test_bad_actions_are_named():
    env, discrete = parallel_env("hexapod"), parallel_env(continuous_actions=False)
    for each in (env, discrete):
        each.reset()
    with pytest.raises(ValueError, match="an action for each of"):
        env.step({"leg_0": np.zeros(3)})
    with pytest.raises(ValueError, match="leg_2's action must be from Box"):
        env.step(standing(env) | {"leg_2": 0.0})
    with pytest.raises(ValueError, match=r"must be from Discrete\(125\), got -1"):
        discrete.step(dict.fromkeys(discrete.agents, -1))
