"""A bad env, seen through each view and adapter. Each has a twin to which nothing happens."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from driving import BODIES, assert_same
from tensordict import TensorDict

from torchrl_modbot import ModBotEnv, chunked, per_leg, preset_options
from torchrl_modbot.adapters import parallel_env

SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("mjx", "mujoco-torch")]
VIEWS = {
    "plain": lambda env: env,
    "legs": per_leg,
    "chunks": lambda env: chunked(env, 3, state_delta_indices=[-1, 0]),
    "legs in chunks": lambda env: chunked(per_leg(env), 3),
}
HEXAPODS = {"bodies": BODIES[0], "seed": 0, **preset_options("sim2real")}


@pytest.fixture(params=["fused", "mujoco", *SLOW])
def backend(request):
    return request.param


@pytest.fixture(autouse=True)
def no_stray_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


def run(env, spoil):
    """(steps, N). If `spoil`: a NaN action in env 0, an Inf in env 1 and a blow-up in env 2."""
    env.set_seed(0)
    env.reset()
    state = env.get_state()
    state["qvel"][2, 3:6] += 1e9 * spoil
    current, outcomes = env.reset(state=state), []
    shape, generator = env.full_action_spec[env.action_key].shape, torch.Generator().manual_seed(0)
    for time in range(3):
        action = 0.3 * torch.randn(shape, generator=generator)
        if spoil and time == 1:
            action.flatten(1)[:2, -1] = torch.tensor([torch.nan, -torch.inf])
        stepped, current = env.step_and_maybe_reset(current.set(env.action_key, action))
        outcomes.append(TensorDict(next=stepped["next"].clone(), batch_size=env.batch_size))
        outcomes[-1]["restarted"] = current.select(*env.observation_keys).clone()
    return torch.stack(outcomes)


def assert_contained(env):
    with closing(env):
        expected, outcomes = run(env, spoil=False), run(env, spoil=True)
        assert env.divergences.tolist() == [1, 1, 1, 0, 0]
    assert outcomes["next", "terminated"][..., 0].nonzero().tolist() == [[0, 2], [1, 0], [1, 1]]
    assert all(x.isfinite().all() for x in outcomes.values(True, True))
    assert_same(outcomes[:, 3:], expected[:, 3:])


@pytest.mark.parametrize("view", VIEWS)
def test_views(view, backend):
    assert_contained(VIEWS[view](ModBotEnv(backend=backend, num_envs=5, **HEXAPODS)))


@pytest.mark.parametrize("parallel", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_workers(parallel):
    assert_contained(ModBotEnv(backend="mujoco", num_envs=5, parallel=parallel, **HEXAPODS))


def test_gymnasiums_vector_env(backend):
    envs = gymnasium.make_vec("ModBot-v0", 3, backend=backend, body="hexapod")
    actions = np.zeros((3, 18), np.float32)
    envs.reset(seed=0)
    expected, *_ = envs.step(actions)
    envs.reset(seed=0)
    actions[1, 0] = np.nan
    observations, rewards, terminated, _, info = envs.step(actions)
    assert terminated.tolist() == [False, True, False]
    assert envs.unwrapped.modbot.divergences.tolist() == [0, 1, 0]
    assert all(np.isfinite(x).all() for x in (observations, rewards, info["final_obs"][1]))
    np.testing.assert_array_equal(observations[::2], expected[::2])


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])  # the last is Inf in float32
@pytest.mark.parametrize("view", [lambda env: env, chunked], ids=["plain", "chunks"])
def test_gymnasiums_single_env(view, bad):
    env = view(gymnasium.make("ModBot-v0"))
    env.reset(seed=0)
    observation, reward, terminated, truncated, _ = env.step(np.full(env.action_space.shape, bad))
    assert (reward, terminated, truncated) == (-1, True, False)
    assert np.isfinite(observation).all()
    assert env.unwrapped.modbot.divergences.tolist() == [1]


def test_pettingzoo():
    env = parallel_env(body="tripod")
    env.reset(seed=0)
    actions = {agent: np.zeros(3) for agent in env.agents} | {env.agents[0]: np.full(3, np.nan)}
    observations, rewards, terminations, _, _ = env.step(actions)
    assert (list(rewards.values()), list(terminations.values())) == ([-1] * 3, [True] * 3)
    assert np.isfinite([*observations.values()]).all()
    assert np.isfinite(env.state()).all()
    assert env.modbot.divergences.tolist() == [1]
