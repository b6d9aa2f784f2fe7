"""The per-leg view, against a twin of the plain env and the documented order of the 93 numbers."""

import pytest
import torch
from driving import BODIES, actions, make_env, mask_of, play, reset_some
from torchrl.envs import StepCounter, TransformedEnv, check_env_specs
from torchrl.envs.utils import check_marl_grouping

from torchrl_modbot import HopperEnv, per_leg, preset_options, sample_bodies
from torchrl_modbot.observations import ObservationGroupCfg, ObservationTermCfg, terms

BACKENDS = [
    "fused",
    "mujoco",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("mjx", "mujoco-torch")),
]


def local_observations(flat):
    """(..., 93) to (..., 6, 23), by hand."""
    shared, morphology, *joints = flat.split([9, 30, 18, 18, 18], dim=-1)
    own = [part.unflatten(-1, (6, -1)) for part in (morphology, *joints)]
    return torch.cat([*own, shared[..., None, :] * own[0][..., :1]], dim=-1)


def group(**terms_by_name):
    return {"observation": ObservationGroupCfg(terms_by_name)}


@pytest.mark.parametrize("backend", BACKENDS)
def test_specs(backend):
    env = per_leg(make_env(backend=backend, num_envs=2))
    check_env_specs(env)
    assert env.full_action_spec["agents", "action"].shape == (2, 6, 3)
    assert env.observation_spec["agents", "observation"].shape == (2, 6, 23)
    check_marl_grouping(env.group_map, [f"leg_{slot}" for slot in range(6)])
    env.close()


def test_it_equals_the_plain_env_while_resets_change_the_bodies():
    options = {"bodies": sample_bodies(20), "num_envs": 5, "max_episode_steps": 3}
    plain, env = make_env(**options), per_leg(make_env(**options))
    state = plain.get_state().set("steps", torch.arange(5) % 3)
    plain.reset(state=state)
    current, plan = env.reset(state=state), actions(plain, 8)
    for action, expected in zip(plan, play(plain, plan), strict=True):
        stepped, current = env.step_and_maybe_reset(
            current.set(("agents", "action"), action.view(5, 6, 3))
        )
        for key in ("reward", "terminated", "truncated"):
            assert torch.equal(stepped["next", key], expected[key])
        assert torch.equal(stepped["next", "state"], expected["observation"])
        assert torch.equal(current["state"], env.observe()["observation"])
        for outputs in (stepped["next"], current):
            local = local_observations(outputs["state"])
            assert torch.equal(outputs["agents", "observation"], local)
            assert torch.equal(outputs["agents", "mask"], local[..., 0] == 1)


def test_a_partial_reset_keeps_the_other_rows():
    env = per_leg(make_env())
    before = env.rollout(3)["next"][:, -1]
    after = reset_some(env, mask_of(env, 1))
    changed = (after["agents", "observation"] != before["agents", "observation"]).any(-1).any(-1)
    assert torch.equal(changed, mask_of(env, 1))


def test_it_follows_the_observation_manager_and_needs_no_morphology_term():
    observations = group(
        gyro=ObservationTermCfg(terms.gyro),
        joint_pos=ObservationTermCfg(terms.joint_pos, history_length=2),
    )
    last = per_leg(make_env(observations=observations)).rollout(3)[:, -1]
    assert [row.nonzero()[:, 0].tolist() for row in last["agents", "mask"]] == [
        sorted(body.slots) for body in BODIES
    ]
    gyro, older, newer = last["observation"][0].split([3, 18, 18])  # of the hexapod
    leg = last["agents", "observation"][0, 4]
    assert torch.equal(leg, torch.cat([older[12:15], newer[12:15], gyro]))


def test_noise_stays_out_of_empty_slots_and_the_state_is_privileged():
    steps = per_leg(make_env(**preset_options("sim2real"))).rollout(3)
    assert not steps["agents", "observation"][~steps["agents", "mask"]].any()
    assert torch.equal(steps["state"], torch.cat([steps["observation"], steps["privileged"]], -1))


def test_transforms_go_below_or_above_it():
    below = per_leg(TransformedEnv(make_env(), StepCounter(max_steps=2)))
    above = TransformedEnv(per_leg(make_env()), StepCounter(max_steps=2))
    for env in (below, above):
        steps = env.rollout(5, break_when_any_done=False)
        assert steps["step_count"][0, :, 0].tolist() == [0, 1, 0, 1, 0]
        assert torch.equal(steps["agents", "observation"], local_observations(steps["state"]))


def test_bad_input_is_named():
    env = per_leg(make_env(num_envs=2))
    with pytest.raises(ValueError, match=r"shape \(2, 6, 3\), got \(2, 6, 2\)"):
        env.step(env.reset().set(("agents", "action"), torch.zeros(2, 6, 2)))
    with pytest.raises(ValueError, match="needs a per-slot term"):
        per_leg(make_env(observations=group(gyro=ObservationTermCfg(terms.gyro))))
    with pytest.raises(TypeError, match="needs a ModBotEnv, got HopperEnv"):
        per_leg(HopperEnv())
