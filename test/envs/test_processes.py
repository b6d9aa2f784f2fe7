"""`num_workers`, `parallel`, and TorchRL's multi-process collectors."""

import functools
import multiprocessing

import pytest
import torch
from tensordict import TensorDict
from torchrl.collectors import MultiAsyncCollector, MultiSyncCollector
from torchrl.envs import ParallelEnv, SerialEnv, check_env_specs
from user_task import Reach, model, random_actions, run

from torchrl_modbot import HopperEnv, ModBotEnv, SatelliteEnv, sample_bodies

SLOW = pytest.mark.slow
POOL = sample_bodies(5, seed=0)
MODBOT = functools.partial(ModBotEnv, backend="mujoco", bodies=POOL, seed=0, max_episode_steps=3)


def test_processes_give_what_the_same_workers_give_in_turn():
    others = set(multiprocessing.active_children())
    env, serial = MODBOT(num_workers=2), MODBOT(num_envs=2, parallel=False)
    assert isinstance(env, ParallelEnv)
    assert isinstance(serial, SerialEnv)
    actions = random_actions(env, 5)
    assert (run(env, actions) == run(serial, actions)).all()
    assert torch.equal(env.render(), serial.render())

    state = env.get_state()
    expected = run(serial, actions, serial.reset(state=state))
    assert (run(env, actions, env.reset(state.clone(), set_state=True)) == expected).all()
    with pytest.raises(ValueError, match="qpos must be finite"):
        env.reset(state=state.set("qpos", state["qpos"] * torch.nan))
    check_env_specs(env)  # so the workers outlived that error
    env.close()
    assert set(multiprocessing.active_children()) <= others


@pytest.mark.parametrize("parallel", [False, pytest.param(True, marks=SLOW)])
@pytest.mark.parametrize("task", [HopperEnv, SatelliteEnv])
def test_general_tasks_have_the_batch_shape_of_threads(task, parallel):
    env = task(num_envs=2, parallel=parallel, max_episode_steps=2)
    check_env_specs(env)
    rollouts = [x.rollout(3, break_when_any_done=False) for x in (env, task(num_envs=2))]
    for key, expected in rollouts[1].items(True, True):
        assert rollouts[0][key].shape == expected.shape
    env.close()


def test_workers_step_as_threads_do():
    env, threads = MODBOT(num_envs=3, parallel=False), MODBOT(num_envs=3)
    assert env.specs == threads.specs
    assert (env.num_envs, env.dt, env.bodies) == (3, threads.dt, threads.bodies)
    env.reset()
    start, actions = threads.reset(state=env.get_state()), random_actions(env, 2)
    actions[1, 2] = torch.nan
    got, expected = run(env, actions, start.clone()), run(threads, actions, start)
    torch.testing.assert_close(got.to_dict(), expected.to_dict())
    assert env.divergences.tolist() == [0, 0, 1]


def test_each_worker_walks_through_its_own_share_of_the_pool():
    env, seen = MODBOT(num_envs=2, parallel=False), []
    for _ in range(6):
        env.reset()
        seen.append(env.get_state()["body"])
    assert [set(x.tolist()) for x in torch.stack(seen).T] == [{0, 2, 4}, {1, 3}]
    with pytest.raises(ValueError, match="body 1 is not in worker 0's share"):
        env.reset(state=env.get_state().set("body", torch.tensor([1, 1])))


def test_default_bodies_and_models_are_dealt_as_on_threads():
    env = ModBotEnv(backend="mujoco", num_envs=3, parallel=False)
    assert env.bodies == ModBotEnv(backend="mujoco", num_envs=3).bodies
    assert env.get_state()["body"].tolist() == [0, 1, 2]
    env = Reach(models=[model(0.25), model(0.5)], num_envs=3, parallel=False)
    assert env.site_positions(["tip"])[:, 0, 0].tolist() == [0.25, 0.5, 0.25]


def test_workers_and_adjacent_seeds_share_no_stream():
    envs = [HopperEnv(num_envs=3, parallel=False, seed=seed) for seed in (0, 1)]
    starts = [env.reset()["observation"] for env in envs]
    assert torch.cat(starts)[:, 0].unique().numel() == 6
    envs[1].set_seed(0)
    assert torch.equal(envs[1].reset()["observation"], starts[0])


def test_commands_masks_and_frames_go_to_their_own_worker():
    commands = torch.tensor([[0.1, 0, 0], [0.2, 0, 0]])
    env = MODBOT(num_envs=2, parallel=False, command=commands)
    env.reset()
    assert torch.equal(env.get_state()["command"], commands)
    env.pin_command(commands.flip(0))
    env.step(TensorDict({"action": torch.zeros(2, 18), "_step": torch.tensor([True, False])}, [2]))
    state = env.get_state()
    assert state["steps"].tolist() == [1, 0]
    assert torch.equal(state["command"][0], commands[1])
    state["steps"], state["_reset"] = torch.tensor([2, 2]), torch.tensor([[False], [True]])
    env.reset(state, set_state=True)
    assert env.get_state()["steps"].tolist() == [1, 2]
    assert torch.equal(env.render([1, 0, 1]), env.render()[[1, 0, 1]])
    with pytest.raises(ValueError, match=r"action must have shape \(2, 18\)"):
        env.step(TensorDict({"action": torch.zeros(2, 1)}, [2]))


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"num_workers": 2, "num_envs": 2}, "not both"),
        ({"num_workers": 0}, "num_workers must be"),
        ({"num_workers": 4096}, "pass num_envs=4096 without .* threads"),
        ({"num_envs": 4096, "parallel": True}, "threads"),
        ({"num_envs": 4096, "parallel": False}, "threads"),
        ({"num_workers": 2, "backend": "mjx"}, "pass num_envs=N alone"),
        ({"num_envs": 2, "parallel": False, "backend": None}, "backend='fused'"),
        ({"num_workers": 2, "frame_skip": 0}, "frame_skip must be"),
    ],
)
def test_bad_arguments_are_refused_before_any_process_starts(kwargs, message):
    with pytest.raises(ValueError, match=message):
        MODBOT(**kwargs)


@pytest.mark.parametrize(
    ("collector", "backend"),
    [
        (MultiSyncCollector, "fused"),
        *(pytest.param(MultiSyncCollector, x, marks=SLOW) for x in ("mjx", "mujoco-torch")),
        pytest.param(MultiAsyncCollector, "mujoco", marks=SLOW),
    ],
)
def test_multi_process_collectors(collector, backend):
    factory = functools.partial(MODBOT, backend=backend, num_envs=2)
    running = collector([factory] * 2, frames_per_batch=16, total_frames=16)
    running.set_seed(0)
    try:
        (batch,) = (batch.clone() for batch in running)
    finally:
        running.shutdown()
    assert batch["next", "truncated"].any()
    assert batch["next", "observation"].isfinite().all()
    assert len(batch["observation"].reshape(16, -1).unique(dim=0)) == 16
