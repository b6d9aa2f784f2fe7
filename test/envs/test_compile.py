"""A policy and the env's step inside `torch.compile`, against the same without it."""

import os
import subprocess
import sys

import pytest
import torch

from torchrl_modbot import ModBotEnv, load_policy, sample_bodies
from torchrl_modbot.envs.modbot.presets import preset_options
from torchrl_modbot.physics.backend import PhysicsState
from torchrl_modbot.physics.torch_op import physics_step


def make_env(**options):
    return ModBotEnv(num_envs=6, seed=0, max_episode_steps=3, **options)


@torch.no_grad()
def assert_compiled_agrees(policy, options, **compile_options):
    torch.compiler.reset()
    env, oracle = make_env(**options), make_env(**options)
    step = torch.compile(lambda td: env.step_and_maybe_reset(policy(td)), **compile_options)
    env.reset()
    state = env.get_state()
    state["steps"] = torch.arange(6) % 3  # so that some envs end at each step, and some go on
    current = policy(env.reset(state=state))
    for _ in range(5):
        oracle.reset(state=env.get_state())
        expected, following = oracle.step_and_maybe_reset(policy(current.clone()))
        outcome, current = step(current)
        pairs = (outcome, expected), (current, following), (env.get_state(), oracle.get_state())
        for ours, theirs in pairs:
            ours, theirs = (x.exclude("qacc_warmstart").to_dict() for x in (ours, theirs))
            torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)
        assert outcome["next", "done"].sum() == 2


@pytest.mark.parametrize("backend", ["fused", "mujoco"])
def test_a_policy_a_step_and_its_resets_make_one_graph(backend):
    options = {"backend": backend}
    assert_compiled_agrees(load_policy(), options, fullgraph=True, backend="aot_eager")


def test_resets_that_change_models_leave_the_graph():
    assert_compiled_agrees(load_policy(), {"bodies": sample_bodies(20)}, backend="aot_eager")


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "sim2real"])
def test_inductor_agrees(preset):
    policy = load_policy(None if preset == "default" else preset)
    assert_compiled_agrees(policy, preset_options(preset), fullgraph=preset == "default")


@pytest.mark.slow
def test_torchrls_own_compile_keyword_works():
    env = make_env(compile={"fullgraph": True, "backend": "aot_eager"})
    ours, theirs = (
        e.rollout(4, load_policy(), break_when_any_done=False) for e in (env, make_env())
    )
    torch.testing.assert_close(ours.to_dict(), theirs.to_dict(), rtol=1e-3, atol=1e-3)


def test_the_operator_keeps_its_schema():
    simulation = make_env()._backend
    state = [simulation.episodes[name] for name in PhysicsState._fields]
    arguments = simulation._handle, state, torch.zeros(6, 18), 5, torch.arange(6) > 2
    results = torch.library.opcheck(
        physics_step, arguments, test_utils=("test_schema", "test_faketensor")
    )
    assert set(results.values()) == {"SUCCESS"}


def test_defaults_need_no_compiler(tmp_path):
    command = [sys.executable, "-m", "torchrl_modbot", "train", "--out", tmp_path / "run"]
    command += ["--steps", "1", "--eval-bodies", "1", "--pool", "4"]
    subprocess.run(
        command, check=True, env=os.environ | {"PATH": "", "CC": "false", "CXX": "false"}
    )
    assert (tmp_path / "run" / "score.json").exists()
