"""The task, against a version written from its definition in NumPy and plain MuJoCo."""

import mujoco
import numpy as np
import oracles
import pytest
import torch
from driving import BODIES, actions, make_env, play, step

from torchrl_modbot import CommandRanges, ModBotEnv, RewardTerm

STAND, ACTION_SCALE = np.tile([0, 0.5, -1.0], 6), np.tile([0.4, 0.7, 0.9], 6)
BACKENDS = ["fused", "mujoco"]


def present(body):
    return np.isin(np.arange(18) // 3, body.slots)


def rotation(qpos):
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, qpos[3:7])
    return matrix.reshape(3, 3)


def observation(body, qpos, qvel, command, action):
    slots = np.zeros((6, 5))
    for slot, leg in zip(body.slots, body.legs, strict=True):
        angle = np.radians(leg.port_angle_deg)
        slots[slot] = 1, np.cos(angle), np.sin(angle), leg.thigh / 0.1, leg.shin / 0.1
    joints = np.array([qpos[7:] - STAND, qvel[6:] * 0.05, action]) * present(body)
    gravity = rotation(qpos).T @ [0, 0, -1]
    return np.concatenate([gravity, qvel[3:6] * 0.25, command, slots.ravel(), joints.ravel()])


def reward_terms(body, qpos, qvel, torque, command, action, previous):
    v, w, joints = rotation(qpos).T @ qvel[:3], qvel[3:6], present(body)
    return {
        "velocity_tracking": 1.5 * np.exp(-np.sum((v[:2] - command[:2]) ** 2) / 0.05),
        "yaw_tracking": 0.5 * np.exp(-((w[2] - command[2]) ** 2) / 0.25),
        "vertical_speed": -(v[2] ** 2),
        "roll_pitch_rate": -0.05 * (w[0] ** 2 + w[1] ** 2),
        "torque": -1e-4 * np.sum(torque[joints] ** 2),
        "action_rate": -0.01 * np.sum((action - previous)[joints] ** 2),
        "pose": -0.05 * np.sum((qpos[7:] - STAND)[joints] ** 2),
        "alive": 0.1,
    }


def has_fallen(qpos):
    return rotation(qpos)[2, 2] < 0.5 or qpos[2] < 0.05


def numpy_state(env):
    return {key: x.double().numpy() for key, x in env.get_state().items()}


@pytest.mark.parametrize(
    ("backend", "dtype", "tolerance"),
    [
        ("fused", torch.float32, 1e-5),
        ("mujoco", torch.float32, 1e-5),
        ("mujoco", torch.float64, 1e-12),
    ],
)
def test_observation_reward_and_falls_follow_their_definitions(backend, dtype, tolerance):
    commands = CommandRanges(resample_probability=0.3)
    env = make_env(backend=backend, dtype=dtype, commands=commands, report_rewards=True)
    previous, falls = np.zeros((len(BODIES), 18)), 0
    for action in actions(env, 6, std=1.5).repeat_interleave(8, 0):  # held long enough to topple
        seen = numpy_state(env)["command"]
        outcome, state = step(env, action), numpy_state(env)
        clipped = action.double().numpy().clip(-1, 1)
        for i, body in enumerate(BODIES):
            qpos, qvel, torque = state["qpos"][i], state["qvel"][i], state["actuator_force"][i]
            expected = observation(body, qpos, qvel, state["command"][i], clipped[i])
            np.testing.assert_allclose(outcome["observation"][i], expected, atol=tolerance)
            terms = reward_terms(body, qpos, qvel, torque, seen[i], clipped[i], previous[i])
            if fallen := has_fallen(qpos):
                terms = dict.fromkeys(terms, 0) | {"fall": -1}
            reported = {name: x.item() for name, x in outcome["reward_terms"][i].items()}
            assert reported == pytest.approx({"fall": 0} | terms, abs=tolerance)
            assert outcome["reward"][i].item() == pytest.approx(sum(terms.values()), abs=tolerance)
            assert outcome["terminated"][i].item() == fallen
            falls += fallen
        previous = clipped
    assert 0 < falls < 200


@pytest.mark.parametrize("backend", BACKENDS)
def test_actions_drive_the_joints_of_the_bodys_own_model(backend):
    env = make_env(backend=backend)
    play(env, actions(env, 5))
    before, action = numpy_state(env), actions(env, 1, seed=1)[0]
    step(env, action)
    after, targets = numpy_state(env), STAND + ACTION_SCALE * action.numpy().clip(-1, 1)
    for i, body in enumerate(BODIES):
        model = oracles.compile_body(body)
        data = mujoco.MjData(model)
        names = {
            f"{joint}{slot}": 3 * slot + j
            for slot in body.slots
            for j, joint in enumerate(("abd", "hip", "knee"))
        }
        data.qpos[:7], data.qvel[:6] = before["qpos"][i, :7], before["qvel"][i, :6]
        for name, j in names.items():
            data.joint(name).qpos = before["qpos"][i, 7 + j]
            data.joint(name).qvel = before["qvel"][i, 6 + j]
            data.actuator(name).ctrl = targets[i, j]
        mujoco.mj_step(model, data, nstep=5)
        np.testing.assert_allclose(after["qpos"][i, :7], data.qpos[:7], atol=1e-5)
        for name, j in names.items():
            assert after["qpos"][i, 7 + j] == pytest.approx(data.joint(name).qpos[0], abs=1e-5)
            force = data.actuator(name).force[0]
            assert after["actuator_force"][i, j] == pytest.approx(force, abs=1e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_empty_slots_ignore_their_actions_and_read_zero(backend):
    env, twin = make_env(backend=backend), make_env(backend=backend)
    empty = torch.tensor(np.array([~present(body) for body in BODIES]))
    plan = actions(env, 10)
    ours, theirs = play(env, plan.masked_fill(empty, torch.nan)), play(twin, plan)
    assert (ours == theirs).all()
    assert (
        not ours["observation"][..., 39:].unflatten(-1, (3, 18)).transpose(1, 2)[..., empty].any()
    )
    for key in ("qpos", "qvel", "actuator_force", "last_action"):
        assert not env.get_state()[key][:, -18:][empty].any()


def test_a_reset_is_upright_at_rest_and_a_millimetre_up():
    state = numpy_state(make_env(num_envs=450))
    assert not state["qvel"].any()
    np.testing.assert_array_equal(state["qpos"][:, [0, 1, 3, 4, 5, 6]], [[0, 0, 1, 0, 0, 0]] * 450)
    offsets = (state["qpos"][:, 7:] - STAND)[np.tile([present(body) for body in BODIES], (50, 1))]
    assert (offsets.mean(), offsets.std()) == pytest.approx((0, 0.05), abs=0.002)
    for body, qpos in zip(BODIES, state["qpos"], strict=False):
        model = oracles.compile_body(body)
        data = mujoco.MjData(model)
        data.qpos = qpos[oracles.columns(oracles.hexapod(), model).qpos]
        mujoco.mj_kinematics(model, data)
        lowest = min(data.geom(f"foot{slot}").xpos[2] for slot in body.slots)
        assert lowest - 0.012 == pytest.approx(0.001, abs=1e-6)


def test_commands_fill_their_ranges_and_change_once_in_a_hundred_steps():
    env = make_env(num_envs=900)
    commands = play(env, torch.zeros(20, 900, 18))["observation"][..., 6:9]
    assert commands.amin((0, 1)).tolist() == pytest.approx([0, -0.15, -0.6], abs=0.01)
    assert commands.amax((0, 1)).tolist() == pytest.approx([0.35, 0.15, 0.6], abs=0.01)
    assert commands.diff(dim=0).any(-1).float().mean() == pytest.approx(0.01, abs=0.003)


def test_command_ranges_can_include_backward_walking_and_standing():
    ranges = CommandRanges(vx=(-0.3, -0.1), standing_probability=0.25)
    commands = make_env(num_envs=900, commands=ranges).robot.command
    moving = commands.any(1)
    assert moving.float().mean() == pytest.approx(0.75, abs=0.04)
    assert commands[moving, 0].aminmax() == pytest.approx((-0.3, -0.1), abs=0.005)


def test_a_pinned_command_outlasts_resets_until_it_is_released():
    env = make_env(command=(0.25, 0, -0.5), max_episode_steps=3)
    commands = play(env, actions(env, 7))["observation"][..., 6:9]
    assert (commands == torch.tensor([0.25, 0, -0.5])).all()
    each = torch.linspace(0, 0.3, 27).view(9, 3)
    env.pin_command(each)
    assert torch.equal(step(env)["observation"][:, 6:9], each)
    assert torch.equal(env.reset()["observation"][:, 6:9], each)
    env.pin_command(None)
    assert (env.reset()["observation"][:, 6:9] != each).all()


def test_rewards_can_be_reweighted_dropped_replaced_and_added():
    changes = {
        "alive": 2.0,
        "torque": None,
        "pose": RewardTerm(lambda robot: robot.command[:, 0], -1.0),
        "tall": RewardTerm(lambda robot: robot.height, 3.0),
    }
    env, plain = make_env(rewards=changes, command=(0.25, 0, 0)), make_env(command=(0.25, 0, 0))
    reward, _ = step(env)["reward"], step(plain)
    expected = plain.reward_terms.exclude("torque").to_dict() | {
        "alive": torch.full((9, 1), 2.0),
        "pose": torch.full((9, 1), -0.25),
        "tall": 3 * env.get_state()["qpos"][:, 2:3],
    }
    torch.testing.assert_close(env.reward_terms.to_dict(), expected)
    torch.testing.assert_close(reward, sum(expected.values()))


def test_a_subclass_can_replace_the_reward_and_the_fall():
    class Rising(ModBotEnv):
        def _compute_reward(self, state, action, next_state):
            return next_state.height - state.height

        def _compute_done(self, state, next_state):
            return torch.tensor([False, True])

    env = Rising(num_envs=2)
    env.reset()
    height, outcome = env.robot.height, step(env)
    assert outcome["reward"].flatten().tolist() == [(env.robot.height - height)[0], -1]
