"""The manager inside ModBotEnv."""

import json

import numpy as np
import pytest
import torch
from driving import BODIES, actions, assert_same, make_env, mask_of, play, reset_some, step
from torchrl.envs import check_env_specs

from torchrl_modbot import ModBotEnv, preset_options
from torchrl_modbot.observations import (
    GaussianNoiseCfg,
    GroupLayout,
    NoiseModelWithAdditiveBiasCfg,
    UniformNoiseCfg,
    terms,
)
from torchrl_modbot.observations import ObservationGroupCfg as Group
from torchrl_modbot.observations import ObservationTermCfg as Term

BIASED = NoiseModelWithAdditiveBiasCfg(GaussianNoiseCfg(std=0.1), UniformNoiseCfg())


class ActionSum:
    """A stateful term."""

    def reset(self, robot):
        return torch.zeros_like(robot.action)

    def __call__(self, robot, total, gain):
        total = total + gain * robot.action
        return total, total


def everything():
    """Groups with every kind of buffer."""
    late = {"delay_max_lag": 3, "delay_hold_prob": 0.3, "delay_update_period": 2}
    sensed = {
        "gyro": Term(terms.gyro, noise=BIASED, history_length=2, **late),
        "joints": Term(terms.joint_pos, noise=UniformNoiseCfg(), delay_per_env=False, **late),
        "sum": Term(ActionSum(), {"gain": 2}),
        "command": Term(terms.command),
    }
    return {
        "observation": Group(sensed, enable_corruption=True, nan_policy="error"),
        "apart": Group(sensed, concatenate_terms=False, enable_corruption=True),
        "frames": Group(sensed, history_length=3, flatten_history_dim=False),
    }


def test_each_group_is_a_key_with_a_spec_and_none_leaves_things_out():
    groups = everything() | {"off": None, "empty": Group({"gyro": None})}
    env = make_env(observations=groups, max_episode_steps=2)
    check_env_specs(env, break_when_any_done="both")
    shapes = {key: spec.shape[1:] for key, spec in env.observation_spec.items(True, True)}
    assert shapes == {
        "observation": (45,),
        "frames": (3, 42),
        ("apart", "gyro"): (6,),
        ("apart", "joints"): (18,),
        ("apart", "sum"): (18,),
        ("apart", "command"): (3,),
    }


@pytest.mark.parametrize("lag", [0, 1, 4])
def test_an_impulse_arrives_after_exactly_its_lag_however_often_it_is_read(lag):
    cfg = Term(terms.last_action, delay_min_lag=lag, delay_max_lag=lag)
    env = make_env(observations={"observation": Group({"action": cfg})})
    for time in range(8):
        seen = step(env, torch.full((9, 18), float(time == 2)))["observation"]
        assert seen[0].tolist() == [time == 2 + lag] * 18
        for _ in range(time):
            assert torch.equal(env.observe()["observation"], seen)
        assert torch.equal(reset_some(env, mask_of(env, 8))["observation"][:8], seen[:8])


def test_reading_again_draws_no_new_noise():
    env = make_env(observations=everything())
    seen, state = step(env).select("observation", "apart", "frames"), env.get_state()
    assert_same(env.observe(), seen)
    assert_same(env.get_state(), state)


def test_a_partial_reset_refills_its_own_buffers_and_no_others():
    env, twin = make_env(observations=everything()), make_env(observations=everything())
    plan, chosen = actions(env, 12), mask_of(env, 0, 5)
    for each in (env, twin):
        play(each, plan[:5])
    first, robot = reset_some(env, chosen)["frames"][chosen], env.robot
    start = torch.cat([torch.zeros(9, 3), robot.joint_offset, torch.zeros(9, 18), robot.command], 1)
    assert torch.equal(first, start[chosen, None].expand(-1, 3, -1))
    assert_same(play(env, plan[5:])[:, ~chosen], play(twin, plan[5:])[:, ~chosen])


def test_a_snapshot_restores_buffers_lags_and_noise():
    options = {"observations": everything(), "max_episode_steps": 6}
    env, other = make_env(**options), make_env(seed=1, **options)
    plan = actions(env, 14)
    play(env, plan[:4])
    other.reset(state=env.get_state())
    assert_same(other.observe(), env.observe())
    assert_same(play(other, plan[4:]), play(env, plan[4:]))


def test_held_envs_keep_their_observations():
    env = make_env(observations=everything())
    play(env, actions(env, 4))
    seen, active = env.observe(), mask_of(env, 1, 2)
    for action in actions(env, 4, seed=1):
        assert_same(step(env, action, active).select(*seen.keys())[~active], seen[~active])


def test_two_groups_with_one_term_share_no_noise_state():
    group = Group({"gyro": Term(terms.gyro, noise=BIASED)}, enable_corruption=True)
    env = make_env(observations={"a": group, "b": group, "clean": Group(group.terms)}, num_envs=450)
    seen = play(env, torch.zeros(8, 450, 18))
    errors = torch.stack([seen["a"], seen["b"]]) - seen["clean"]
    biases = errors.mean(1)
    assert biases.std() == pytest.approx(1 / 3**0.5, rel=0.05)
    for part in (biases, errors - biases[:, None]):
        assert abs(part.flatten(1).corrcoef()[0, 1]) < 0.08


def test_a_bias_is_drawn_afresh_for_each_episode_and_never_piles_up():
    noise = NoiseModelWithAdditiveBiasCfg(UniformNoiseCfg(0, 0), UniformNoiseCfg(1, 2))
    group = Group({"gyro": Term(terms.gyro, noise=noise)}, enable_corruption=True)
    env = make_env(observations={"observation": group})
    biases = torch.stack([env.reset()["observation"] for _ in range(5)])
    assert len(biases.unique()) == biases.numel()
    assert ((biases >= 1) & (biases <= 2)).all()


def test_noise_changes_nothing_but_the_observations():
    env, plain = (make_env(max_episode_steps=3, observations=x) for x in (everything(), None))
    assert torch.equal(play(env, actions(env, 8))["reward"], play(plain, actions(env, 8))["reward"])


def test_a_stateful_term_advances_once_a_step():
    env = make_env(observations=everything())
    plan = actions(env, 6).clamp(-1, 1)
    expected = 2 * plan.cumsum(0) * env.robot.body.joint_mask
    torch.testing.assert_close(play(env, plan)["apart", "sum"], expected)


@pytest.mark.parametrize(
    "options",
    [{"noise": BIASED}, {"noise": UniformNoiseCfg(1, 2, operation="abs")}, {"clip": (0.5, 1)}],
)
def test_empty_slots_stay_zero(options):
    funcs = terms.joint_pos, terms.morphology, terms.foot_contact, terms.leg_description
    group = {func.__name__: Term(func, history_length=2, **options) for func in funcs}
    env = make_env(observations={"observation": Group(group, enable_corruption=True)})
    seen = play(env, actions(env, 3))["observation"][..., env.observations.layout().slot_columns()]
    present = env.robot.body.leg("present") > 0
    assert not seen[:, ~present].any()
    assert seen[:, present].all()


def test_the_privileged_terms_read_the_state_and_the_body():
    names = "height", "torque", "foot_contact", "foot_height", "leg_description", "plate_mass"
    group = Group({name: Term(getattr(terms, name)) for name in names}, concatenate_terms=False)
    env = make_env(observations={"critic": group}, reset_noise_scale=0)
    seen, state = play(env, torch.zeros(20, 9, 18))["critic"][-1], env.get_state()
    assert torch.equal(seen["height"], state["qpos"][:, 2:3])
    assert torch.equal(seen["torque"], state["actuator_force"])
    assert seen["foot_contact"][0].tolist() == [1] * 6  # the hexapod stands on all six
    assert torch.equal(seen["foot_contact"] > 0, seen["foot_height"] < 0)
    for body, row in zip(BODIES, seen, strict=True):
        assert row["plate_mass"].item() == pytest.approx(body.plate_mass)
        for slot, leg in zip(body.slots, body.legs, strict=True):
            angle, lengths = np.radians(leg.port_angle_deg), (leg.port_radius, leg.thigh, leg.shin)
            expected = [1, angle, *lengths, leg.link_mass_scale]
            assert row["leg_description"].view(6, 6)[slot].tolist() == pytest.approx(expected)


# Look-ups.


def test_terms_can_be_looked_up_and_printed():
    env = make_env(observations=everything())
    manager, outputs = env.observations, step(env)
    assert manager.term_slice("observation", "joints") == slice(6, 24)
    assert manager.get_term_cfg("frames", "gyro").history_length == 3
    assert manager.get_term_cfg("frames", "gyro").noise is None
    values = manager.term_values(outputs, 4)
    assert torch.equal(values["observation"]["joints"], outputs["observation"][4, 6:24])
    assert torch.equal(values["frames"]["joints"], outputs["frames"][4, :, 3:21])
    assert torch.equal(values["apart"]["gyro"], outputs["apart", "gyro"][4])
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in str(manager).splitlines()]
    assert ["observation", "joints", "(18,)", "6:24", "UniformNoiseCfg", "0 to 3", ""] in rows
    with pytest.raises(ValueError, match="'jionts'; valid: 'gyro', 'joints'"):
        manager.term_slice("observation", "jionts")
    with pytest.raises(ValueError, match="'frames' must be one flat vector"):
        manager.layout("frames")


def test_a_layout_rebuilds_its_group_from_json_without_noise_or_delay():
    group = dict(preset_options("sim2real")["observations"]["observation"].terms) | {
        "gain": Term(terms.joint_deviation, {"name": "servo_gain"}, history_length=1),
        "velocity": Term(terms.linear_velocity, clip=(-0.1, 0.1), scale=torch.tensor([1, 2, 3])),
    }
    undelayed = {name: Term(**vars(cfg) | {"delay_max_lag": 0}) for name, cfg in group.items()}
    noisy = make_env(observations={"observation": Group(group, enable_corruption=True)})
    layout = GroupLayout.from_json(json.loads(json.dumps(noisy.observations.layout().to_json())))
    env = make_env(observations={"rebuilt": layout.to_config(), "clean": Group(undelayed)})
    seen = play(env, actions(env, 5))
    assert torch.equal(seen["rebuilt"], seen["clean"])
    assert env.observations.layout("rebuilt") == layout
    assert layout.size == seen["clean"].shape[-1]


@pytest.mark.parametrize(
    "source", [None, "torch", "checks", "Deviations", "per_slot", "_deviations"]
)
def test_a_stored_layout_can_name_only_built_in_terms(source):
    layout = GroupLayout.from_json([{"name": "mine", "source": source, "width": 3}])
    with pytest.raises(ValueError, match="'mine' is not built in"):
        layout.to_config()


# Bad configurations.


@pytest.mark.parametrize(
    ("cfg", "message"),
    [
        (Term(terms.gyro, delay_min_lag=3, delay_max_lag=1), "delay_min_lag .at most delay_max"),
        (Term(terms.gyro, delay_min_lag=2), "delay_min_lag"),
        (Term(terms.gyro, delay_max_lag=0.02), "delay_max_lag must be an integer"),
        (Term(terms.gyro, delay_max_lag=1, delay_hold_prob=2), "delay_hold_prob"),
        (Term(terms.gyro, delay_max_lag=1, delay_update_period=-1), "delay_update_period"),
        (Term(terms.gyro, history_length=10**9), "history_length must be an integer from 0 to"),
        (Term(terms.gyro, scale=(1, 2)), "scale must be a finite number or 3 of them"),
        (Term(terms.gyro, clip=(1, -1)), "clip must be a .min, max. pair"),
        (Term(terms.gyro, clip=5), "clip must be a .min, max. pair"),
        (Term(terms.gyro, noise=0.1), "noise must be a function"),
        (Term(terms.gyro, noise=UniformNoiseCfg(1, -1)), "n_min must not exceed n_max"),
        (Term(terms.gyro, noise=GaussianNoiseCfg(std=(1, 2))), "std must be a finite number or 3"),
        (Term(terms.gyro, noise=GaussianNoiseCfg(std=-1)), "std must not be negative"),
        (Term(terms.gyro, noise=UniformNoiseCfg(operation="mul")), "unknown noise operation"),
        (Term(terms.gyro, history_length=2, flatten_history_dim=False), "its shape .* cannot be"),
        (Term(terms.gyro, {"frame": "w"}), ".*unexpected keyword argument 'frame'"),
        (Term(terms.joint_deviation, {"name": "mass"}), "unknown joint deviation 'mass'"),
        (Term(lambda robot: robot.height), r"func must return a tensor of shape \(1, width"),
        (Term(ActionSum), "func must be a function or a callable instance"),
        (terms.gyro, "expected an ObservationTermCfg"),
    ],
)
def test_a_bad_term_fails_at_construction_with_its_group_and_name(cfg, message):
    group = Group({"fine": Term(terms.gravity), "odd": cfg}, enable_corruption=True)
    with pytest.raises(ValueError, match=f"group 'actor', term 'odd': {message}"):
        ModBotEnv(observations={"actor": group})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("actor", {"nan_policy": "ignore"}, "nan_policy of observation group 'actor'.*'sanitize'"),
        ("actor", {"concatenate_dim": 1}, "concatenate_dim of observation group 'actor'"),
        ("actor", {"history_length": -1}, "group 'actor', term 'gyro': history_length"),
        ("actor", {"terms": {}}, "at least one group with a term"),
        ("reward", {}, "group 'reward': the env itself uses that key"),
    ],
)
def test_a_bad_group_fails_at_construction(name, options, message):
    with pytest.raises(ValueError, match=message):
        ModBotEnv(observations={name: Group(**{"terms": {"gyro": Term(terms.gyro)}} | options)})
