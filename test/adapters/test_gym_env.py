"""ModBot-v0, against Gymnasium's own checker and a twin of the TorchRL env."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from driving import BODIES, actions, step
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from torchrl_modbot import TEST_SET, ModBotEnv, preset_options

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN.*infinity")

NAME = "torchrl_modbot:ModBot-v0"
SMALL = {"render_width": 24, "render_height": 16}
SLOW_BACKENDS = [pytest.param(name, marks=pytest.mark.slow) for name in ("mjx", "mujoco-torch")]


@pytest.mark.parametrize("backend", ["fused", "mujoco", *SLOW_BACKENDS])
def test_gymnasiums_checker(backend):
    with gymnasium.make(NAME, backend=backend, **SMALL) as env:
        check_env(env.unwrapped, skip_render_check=backend != "fused")
        assert env.observation_space.shape == (93,)


def test_groups_and_pixels_make_a_dict_and_reward_terms_go_to_the_info():
    options = preset_options("sim2real") | SMALL | {"from_pixels": True, "report_rewards": True}
    with gymnasium.make(NAME, render_mode="rgb_array", **options) as env:
        check_env(env.unwrapped, skip_render_check=True)
        env.reset(seed=0)
        observation, reward, _, _, info = env.step(np.zeros(18))
        assert set(observation) == {"observation", "privileged", "joint_mask", "pixels"}
        np.testing.assert_array_equal(observation["pixels"], env.render())
        assert sum(info.values()) == pytest.approx(reward, abs=1e-5)


def test_one_env_equals_the_torchrl_env():
    env = gymnasium.make(NAME, body="tripod", max_episode_steps=4)
    twin = ModBotEnv(bodies=TEST_SET["tripod"], seed=5, max_episode_steps=4)
    np.testing.assert_array_equal(env.reset(seed=5)[0], twin.reset()["observation"][0])
    for action in actions(twin, 4):
        expected, (observation, *signals, _) = step(twin, action), env.step(action[0].numpy())
        np.testing.assert_array_equal(observation, expected["observation"][0])
        assert signals == [expected[key].item() for key in ("reward", "terminated", "truncated")]
    assert signals[1:] == [False, True]


def test_gymnasiums_time_limit_is_the_only_one():
    env = gymnasium.make(NAME, max_episode_steps=2000)
    env.reset(seed=0)
    modbot = env.unwrapped.modbot
    modbot.reset(state=modbot.get_state().set("steps", torch.tensor([1500])))
    assert env.step(np.zeros(18))[3] is False


def test_unseeded_envs_differ_whatever_torchs_seed():
    starts = []
    for _ in range(2):
        torch.manual_seed(0)
        starts.append(gymnasium.make(NAME).reset()[0])
    assert not np.array_equal(*starts)


def test_the_vector_env_resets_in_the_same_step_and_keeps_final_observations():
    options = {"num_envs": 3, "bodies": BODIES, "max_episode_steps": 4}
    env = RecordEpisodeStatistics(gymnasium.make_vec(NAME, **options))
    assert env.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    twin = ModBotEnv(seed=1, **options)
    current, plan, ends = twin.reset(), actions(twin, 7), 0
    np.testing.assert_array_equal(env.reset(seed=1)[0], current["observation"])
    plan[1, 2] = torch.nan  # ends the episode as a fall does
    for action in plan:
        stepped, current = twin.step_and_maybe_reset(current.set("action", action))
        observation, *signals, info = env.step(action.numpy())
        assert observation in env.observation_space
        np.testing.assert_array_equal(observation, current["observation"])
        for ours, key in zip(signals, ("reward", "terminated", "truncated"), strict=True):
            np.testing.assert_array_equal(ours, stepped["next", key][:, 0])
        for row in np.flatnonzero(info.get("_final_obs", [])):
            ends += 1
            np.testing.assert_array_equal(
                info["final_obs"][row], stepped["next", "observation"][row]
            )
    assert ends == 4
    assert list(env.length_queue) == [2, 4, 4, 4]


def test_the_vector_env_resets_by_mask_and_renders():
    env = gymnasium.make_vec(NAME, 3, render_mode="rgb_array", **SMALL)
    env.reset(seed=0)
    before = env.step(env.action_space.sample())[0]
    after, _ = env.reset(options={"reset_mask": np.array([False, True, False])})
    assert (before != after).any(1).tolist() == [False, True, False]
    assert [frame.shape for frame in env.render()] == [(16, 24, 3)] * 3
    env.close()


def test_bad_input_is_named():
    env = gymnasium.make_vec(NAME, 2)
    with pytest.raises(ValueError, match=r"shape \(2, 18\), got \(18,\)"):
        env.step(np.zeros(18))
    with pytest.raises(ValueError, match="body or bodies"):
        gymnasium.make(NAME, body="tripod", bodies=BODIES)
    with pytest.raises(ValueError, match="unknown render_mode"):
        gymnasium.make_vec(NAME, render_mode="ansi")


def test_registration_loads_neither_torch_nor_mujoco():
    code = (
        "import sys, gymnasium, torchrl_modbot; gymnasium.spec('ModBot-v0');"
        "print({'torch', 'mujoco'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
