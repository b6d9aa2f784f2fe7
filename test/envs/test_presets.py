import pytest
import torch
from driving import actions, make_env, play

from torchrl_modbot import preset_options


def test_the_default_preset_is_the_default_task_with_two_more_groups():
    env, plain = make_env(**preset_options("default")), make_env()
    ours, theirs = play(env, actions(env, 5)), play(plain, actions(env, 5))
    assert (ours.exclude("privileged", "joint_mask") == theirs).all()
    assert torch.equal(ours["privileged"][-1], plain.robot.linear_velocity_b)
    assert torch.equal(ours["joint_mask"][-1], plain.robot.body.joint_mask)


def test_the_sim2real_actor_sees_only_what_a_robot_senses():
    env = make_env(num_envs=180, **preset_options("sim2real"))
    sensed = [term.source for term in env.observations.layout().terms]
    assert sensed == [*make_env().observations.active_terms["observation"], "gait_clock"]
    assert (env.robot.command[:, 0] < 0).any()
    assert not env.robot.command.any(1).all()


def test_an_unknown_preset_is_refused():
    with pytest.raises(ValueError, match="unknown preset 'real'; valid: 'default', 'sim2real'"):
        preset_options("real")
