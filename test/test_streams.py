"""Which random numbers an env gets depends on its seed and its place, and on nothing else."""

import gymnasium
import numpy as np
import pytest
import torch
from driving import BODIES, actions, assert_same, make_env, play

from torchrl_modbot import AntEnv, ModBotEnv, preset_options


@pytest.mark.parametrize("options", [{}, {"backend": "mujoco", "parallel": False}])
def test_no_two_envs_or_workers_of_adjacent_seeds_ever_hold_the_same_key(options):
    """A key fixes every later draw, so this also rules out one stream lagging behind another."""
    keys = []
    for seed in (0, 1, 2):
        env = ModBotEnv(num_envs=3, bodies=BODIES[0], seed=seed, **options)
        current = env.reset()
        for _ in range(5):
            keys.append(env.get_state()["rng"])
            _, current = env.step_and_maybe_reset(env.rand_action(current))
    assert torch.cat(keys).unique().numel() == 3 * 5 * 3


def test_gymnasiums_vector_envs_of_adjacent_seeds_share_no_start():
    envs = gymnasium.make_vec("ModBot-v0", 8, body="hexapod")
    starts = np.concatenate([envs.reset(seed=seed)[0] for seed in range(3)])
    assert len(np.unique(starts, axis=0)) == 24


def fused_run():
    """Large enough that torch shares its operations out between threads."""
    env = make_env(num_envs=2500, max_episode_steps=2, **preset_options("sim2real"))
    return play(env, actions(env, 3))


def task_run():
    env = AntEnv(num_envs=7, seed=0, max_episode_steps=2)
    return env.rollout(5, lambda td: td.set("action", torch.ones(7, 8)), break_when_any_done=False)


@pytest.mark.parametrize("run", [fused_run, task_run])
def test_the_thread_count_changes_nothing(run):
    """Each backend takes torch's count by default."""
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append(run())
    finally:
        torch.set_num_threads(before)
    assert_same(*results)
