"""Pixel observations and `render`."""

import pytest
import torch
from tensordict import TensorDict
from torchrl.envs import check_env_specs
from user_task import Reach, model, random_actions, run

from torchrl_modbot import TEST_SET, HumanoidEnv, ModBotEnv, SatelliteEnv

SMALL = {"render_width": 32, "render_height": 24}
BODIES = [TEST_SET["hexapod"], TEST_SET["tripod"]]


@pytest.mark.parametrize(
    "backend", ["fused", "mujoco", "mujoco-torch", pytest.param("mjx", marks=pytest.mark.slow)]
)
def test_modbot_specs_with_pixels(backend):
    env = ModBotEnv(
        backend=backend, bodies=BODIES, num_envs=2, frame_skip=1, from_pixels=True, **SMALL
    )
    check_env_specs(env)
    pixels = env.rand_step()["next", "pixels"]
    assert (pixels.shape, pixels.dtype) == ((2, 24, 32, 3), torch.uint8)
    assert torch.equal(pixels, env.render())
    env.close()


@pytest.mark.parametrize("task", [ModBotEnv, HumanoidEnv, SatelliteEnv])
def test_pixels_only(task):
    env = task(from_pixels=True, pixels_only=True, max_episode_steps=2, **SMALL)
    check_env_specs(env)
    output = env.rollout(3, break_when_any_done=False)["next"]
    assert set(output.keys()) == {"pixels", "reward", "done", "terminated", "truncated"}
    env.close()


def test_render_draws_only_the_chosen_envs_and_each_its_own_body(drawn):
    env = ModBotEnv(bodies=BODIES, num_envs=3, reset_noise_scale=0, **SMALL)
    env.reset()
    assert not drawn
    frames = env.render()
    assert torch.equal(frames[0], frames[2])
    assert not torch.equal(frames[0], frames[1])
    for index in (1, [2, 1], slice(1, None), torch.tensor([False, True, False]), []):
        assert torch.equal(env.render(index), frames[index].reshape(-1, 24, 32, 3))
    assert drawn == [3, 1, 2, 2, 1, 0]
    assert env.render(0, width=700, height=10, camera_id="follow_top").shape == (1, 10, 700, 3)
    env.close()


def test_render_every_counts_each_envs_own_steps(drawn):
    env = Reach(models=[model()], num_envs=2, from_pixels=True, render_every=3, **SMALL)
    first = env.reset()["pixels"]
    frames = run(env, random_actions(env, 4), TensorDict({}, [2]))["pixels"]
    assert torch.equal(frames[:, 1], first)
    assert not torch.equal(frames[:, 2], first)
    assert torch.equal(frames[:, 3], frames[:, 2])
    fresh = env.reset(TensorDict({"_reset": torch.tensor([[True], [False]])}, [2]))["pixels"]
    assert sum(drawn) == 2 + 2 + 1
    assert torch.equal(fresh[1], frames[1, 3])
    assert torch.equal(fresh[:1], env.render(0))
    env.close()


def test_the_last_frame_of_an_episode_survives_the_reset():
    env, long = (
        ModBotEnv(num_envs=2, seed=0, from_pixels=True, max_episode_steps=n, **SMALL)
        for n in (3, 9)
    )
    actions = random_actions(env, 3)
    assert torch.equal(run(env, actions)["pixels"], run(long, actions)["pixels"])
    assert not torch.equal(env.render(), long.render())


def test_each_satellite_shows_its_own_target():
    env = SatelliteEnv(num_envs=3, reset_noise_scale=0)
    env.reset(TensorDict({"target_quat": torch.eye(4)[[0, 1, 0]]}, [3]))
    frames = env.render()
    assert torch.equal(frames[0], frames[2])
    assert not torch.equal(frames[0], frames[1])
    env.close()


def test_the_ray_caster_on_its_backend():
    env = ModBotEnv(backend="mujoco-torch", renderer="raycast", from_pixels=True, **SMALL)
    pixels = env.reset()["pixels"]
    assert (pixels.shape, pixels.dtype) == ((1, 24, 32, 3), torch.uint8)
    assert pixels.float().std() > 5


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"pixels_only": True}, "needs from_pixels=True"),
        ({"render_width": 0}, "render width must be"),
        ({"render_height": 100_000}, "from 1 to 4,096"),
        ({"from_pixels": True, "num_envs": 1_000_000}, "limit is 4 GiB"),
        ({"render_every": 0}, "render_every must be"),
        ({"camera_id": 3}, "from 0 to 2"),
        ({"camera_id": "drone"}, "valid: 'follow'"),
        ({"renderer": "vulkan"}, "valid: 'opengl', 'raycast'"),
    ],
)
def test_bad_settings_are_refused_at_construction(kwargs, message):
    with pytest.raises(ValueError, match=message):
        ModBotEnv(**kwargs)
