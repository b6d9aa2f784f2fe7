"""Envs, views and adapters on a GPU give what they give on the CPU."""

import contextlib

import gymnasium
import numpy as np
import pytest
import torch
from driving import BODIES, actions, make_env
from torchrl.envs import TransformedEnv, check_env_specs

from torchrl_modbot import (
    HopperEnv,
    ObservationTransform,
    chunked,
    load_policy,
    per_leg,
    preset_options,
)
from torchrl_modbot.adapters import parallel_env
from torchrl_modbot.observations import ObservationGroupCfg, ObservationTermCfg, UniformNoiseCfg

CLOSE = {"rtol": 0, "atol": 2e-3, "check_device": False}  # float32, over a few steps
# Every 3 steps an env restarts, on another body of the pool.
SWAPPING = {"num_envs": 4, "bodies": BODIES, "max_episode_steps": 3}


@contextlib.contextmanager
def never_waiting(device):
    module = torch.get_device_module(device)
    module.set_sync_debug_mode("error")
    try:
        yield
    finally:
        module.set_sync_debug_mode("default")


def walk(env, steps=5):
    """A rollout of actions that depend on no device's random stream."""
    rng = np.random.default_rng(0)

    def act(tensordict):
        action = 0.2 * rng.normal(size=env.full_action_spec[env.action_key].shape)
        return tensordict.set(env.action_key, torch.tensor(action).float().to(env.device))

    return env.rollout(steps, act, break_when_any_done=False)


def assert_alike(ours, on_cpu, device):
    assert {x.device for x in ours.values(True, True)} == {device}
    torch.testing.assert_close(ours.to_dict(), on_cpu.to_dict(), **CLOSE)


@pytest.mark.parametrize(
    ("preset", "backend", "view"),
    [
        ("default", "mujoco", lambda env: env),
        ("sim2real", "fused", lambda env: env),
        ("default", "fused", per_leg),
        ("default", "fused", lambda env: chunked(env, 2, state_delta_indices=[-1, 0])),
    ],
    ids=["mujoco", "sim2real", "per_leg", "chunked"],
)
def test_rollouts_match_the_cpus(device, preset, backend, view):
    options = preset_options(preset) | SWAPPING | {"backend": backend, "report_rewards": True}
    ours, on_cpu = (view(make_env(device=x, **options)) for x in (device, "cpu"))
    assert_alike(walk(ours), walk(on_cpu), device)


@pytest.mark.parametrize("preset", ["default", "sim2real"])
@pytest.mark.parametrize("view", [lambda env: env, per_leg], ids=["plain", "per_leg"])
def test_a_step_never_waits_for_the_device(device, preset, view):
    env = view(make_env(device=device, report_rewards=True, **preset_options(preset)))
    current = env.step(env.rand_action(env.reset()))["next"]  # the first step makes constants
    current = env.rand_action(current)
    with never_waiting(device):
        outcome = env.step(current)["next"]
        with pytest.raises(RuntimeError, match="synchronizing"):
            outcome["reward"].sum().item()
    assert outcome["reward"].isfinite().all()


def test_a_policy_never_waits_for_the_device(device):
    policy, observation = load_policy(device=device), make_env().observe()["observation"]
    moved = observation.to(device)
    with never_waiting(device):
        action = policy(moved)
    torch.testing.assert_close(action, load_policy()(observation), **CLOSE)


def test_a_snapshot_moves_between_devices(device):
    options = preset_options("sim2real") | SWAPPING
    on_cpu, ours = make_env(**options), make_env(device=device, **options | {"seed": 1})
    walk(on_cpu, 2)
    ours.reset(state=on_cpu.get_state())
    assert_alike(ours.get_state(), on_cpu.get_state(), device)
    on_cpu.reset(state=ours.get_state())
    for env in (ours, on_cpu):
        env.pin_command((0.2, 0, 0))
        env.step(env.observe().set("action", actions(env, 1)[0]))
    assert_alike(ours.observe(), on_cpu.observe(), device)
    assert {x.device for x in (ours.unsolved, ours.divergences, ours.robot.qpos)} == {device}


def test_pixels_and_poses(device):
    options = {"num_envs": 2, "from_pixels": True, "render_width": 8, "render_height": 8}
    env = make_env(device=device, **options)
    stacked = walk(chunked(env, 2, video_delta_indices=[-1, 0]), 2)["next", "pixels"]
    assert (stacked.device, stacked.shape) == (device, (2, 2, 2, 8, 8, 3))
    assert torch.equal(stacked[1:, -1, -1], env.render(torch.tensor([1], device=device)))
    assert env.geom_contacts(["floor"]).device == device


def test_a_stock_task_with_noisy_observations(device):
    term = ObservationTermCfg(
        lambda outputs: outputs["observation"], noise=UniformNoiseCfg(), delay_max_lag=2
    )
    groups = {"noisy": ObservationGroupCfg({"all": term}, enable_corruption=True)}
    hopper = HopperEnv(num_envs=3, device=device, seed=0, max_episode_steps=2)
    env = TransformedEnv(hopper, ObservationTransform(groups))
    check_env_specs(env, break_when_any_done=False)
    assert {x.device for x in walk(env).values(True, True)} == {device}
    hopper.reset()
    hopper.reset(state=hopper.get_state().cpu())
    assert torch.equal(hopper[1:].get_state()["qpos"], hopper.get_state()["qpos"][1:])


def test_gymnasium_speaks_numpy(device):
    def observations(where):
        options = {"device": where, "max_episode_steps": 2}
        envs = gymnasium.make_vec("torchrl_modbot:ModBot-v0", 2, **options)
        envs.reset(seed=0)
        seen = [envs.step(np.full((2, 18), 0.1, np.float32))[0] for _ in range(3)]
        return [*seen, envs.reset(options={"reset_mask": np.array([True, False])})[0]]

    np.testing.assert_allclose(observations(device), observations("cpu"), atol=CLOSE["atol"])


def test_pettingzoo_speaks_numpy(device):
    def observations(where):
        env = parallel_env(body="tripod", device=where)
        env.reset(seed=0)
        seen = env.step(dict.fromkeys(env.agents, np.full(3, 0.1, np.float32)))[0]
        return np.concatenate([*seen.values(), env.state()])

    np.testing.assert_allclose(observations(device), observations("cpu"), atol=CLOSE["atol"])
