"""A closed env holds no thread, process or GL context, even while it is still referred to."""

import multiprocessing
import time

import gymnasium
import psutil
import pytest

from torchrl_modbot import HopperEnv, ModBotEnv, chunked, per_leg
from torchrl_modbot.adapters import parallel_env
from torchrl_modbot.physics.rendering import opengl

DRAWN = {"backend": "mujoco", "num_threads": 3, "from_pixels": True}
slow = pytest.mark.slow


def threads():
    return {thread.id for thread in psutil.Process().threads()}


def use(env):
    if hasattr(env, "rollout"):
        env.rollout(2)
    else:
        env.reset()
    return env


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(lambda: ModBotEnv(num_envs=64, num_threads=2), id="fused"),
        pytest.param(lambda: HopperEnv(num_envs=3, **DRAWN), id="task"),
        pytest.param(lambda: chunked(per_leg(ModBotEnv(num_envs=3, **DRAWN)), 2), id="views"),
        pytest.param(lambda: ModBotEnv(num_envs=2, parallel=False, **DRAWN), id="serial"),
        pytest.param(lambda: chunked(gymnasium.make("ModBot-v0", **DRAWN)), id="gymnasium"),
        pytest.param(lambda: gymnasium.make_vec("ModBot-v0", 3, **DRAWN), id="vector"),
        pytest.param(lambda: parallel_env(**DRAWN), id="pettingzoo"),
        pytest.param(lambda: ModBotEnv(backend="mujoco", num_workers=2), id="workers", marks=slow),
        pytest.param(lambda: ModBotEnv(backend="mjx", num_envs=32), id="mjx", marks=slow),
        pytest.param(lambda: ModBotEnv(backend="mujoco-torch"), id="mujoco-torch", marks=slow),
    ],
)
def test_nothing_is_left(build, monkeypatch):
    contexts, original = [], opengl._open_context
    monkeypatch.setattr(
        opengl, "_open_context", lambda: contexts.append(original()) or contexts[-1]
    )
    use(build()).close()  # starts the pools that Numba, JAX and Mesa keep for the whole process
    before, children = threads(), multiprocessing.active_children()

    env = use(build())
    env.close()
    for _ in range(100):  # a joined thread is listed for a moment longer
        time.sleep(0.05 if threads() - before else 0)
    assert threads() <= before
    assert set(multiprocessing.active_children()) <= set(children)
    assert all(context._context is None for context in contexts)
