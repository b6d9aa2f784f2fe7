"""The task as machine code, against the same source run by torch."""

import pytest
import torch

from torchrl_modbot import ModBotEnv, sample_bodies
from torchrl_modbot.envs.modbot import stages
from torchrl_modbot.envs.modbot.presets import preset_options
from torchrl_modbot.observations import (
    GaussianNoiseCfg,
    ObservationGroupCfg,
    ObservationTermCfg,
    terms,
)
from torchrl_modbot.rowwise import Rowwise
from torchrl_modbot.task import RewardTerm
from torchrl_modbot.task.gait import GAIT_TERMS

EVERY_TERM = {
    name: ObservationTermCfg(
        func, params={"name": "link_mass"} if name == "joint_deviation" else {}
    )
    for name, func in terms.BY_NAME.items()
}
PIPELINE = ObservationTermCfg(
    terms.joint_pos,
    noise=GaussianNoiseCfg(0.1, 0.2),
    clip=(-0.3, 0.3),
    delay_max_lag=3,
    delay_hold_prob=0.3,
    delay_update_period=2,
    history_length=2,
)
OPTIONS = {
    "default": {},
    "float64": {"dtype": torch.float64, "backend": "mujoco", "command": (0.1, 0, 0)},
    "sim2real": preset_options("sim2real"),
    "every term": {
        "rewards": dict.fromkeys(GAIT_TERMS, 0.1),
        "report_rewards": True,
        "observations": {
            "observation": ObservationGroupCfg(EVERY_TERM, concatenate_terms=False),
            "faulty": ObservationGroupCfg(
                {"joints": PIPELINE}, enable_corruption=True, nan_policy="sanitize"
            ),
        },
    },
}


def make_env(**options):
    return ModBotEnv(num_envs=12, bodies=sample_bodies(30), max_episode_steps=7, seed=0, **options)


def in_torch(env):
    return {k for k, x in vars(env._stages).items() if isinstance(x, Rowwise) and not x.is_native}


@pytest.mark.parametrize("name", OPTIONS)
def test_every_stage_is_compiled_and_agrees_with_torch(name, monkeypatch):
    env = make_env(**OPTIONS[name])
    monkeypatch.setattr(stages, "Rowwise", lambda func, native: Rowwise(func, False))
    oracle, generator = make_env(**OPTIONS[name]), torch.Generator().manual_seed(0)
    current = env.reset()
    for step in range(20):
        oracle.reset(state=env.get_state())  # or the contacts would magnify the rounding
        current["action"] = torch.randn(12, 18, generator=generator)
        current["action"][step % 12, 0] = torch.nan
        if step % 3 == 0:
            current["_step"] = torch.rand(12, generator=generator) < 0.7
        expected = oracle.step_and_maybe_reset(current.clone())
        outcome, current = env.step_and_maybe_reset(current)
        current = current.exclude("_step", "action")
        for ours, theirs in ((outcome["next"], expected[0]["next"]), (current, expected[1])):
            theirs = theirs.select(*ours.keys())
            torch.testing.assert_close(ours.to_dict(), theirs.to_dict(), rtol=1e-3, atol=1e-3)
    assert in_torch(env) == set()


def test_a_users_own_terms_run_at_every_step_and_leave_the_rest_compiled():
    bonus = torch.zeros(())
    rewarded = make_env(rewards={"bonus": RewardTerm(lambda robot: bonus.expand(12), 1.0)})
    group = ObservationGroupCfg({"bonus": ObservationTermCfg(lambda r: r.command * 0 + bonus)})
    observing = make_env(observations={"observation": group})
    for value in (1.0, 2.0):
        bonus.fill_(value)
        assert observing.rollout(2)["next", "observation"].eq(value).all()
        rewarded.rollout(1)
        assert rewarded.reward_terms["bonus"].eq(value).all()
    assert in_torch(rewarded) == {"judge", "first_rewards"}
    assert in_torch(observing) == {"observe", "first_observations", "first_outputs"}


def test_a_curriculum_can_change_settings_without_a_compile():
    env = make_env()
    assert env.rollout(20).shape == (12, 7)
    env.max_episode_steps, env.reset_noise_scale = 3, 0
    assert env.rollout(20).shape == (12, 3)
    env.reset()
    assert not env.robot.joint_offset.any()
    assert len(env._stages.judge._kernels) == len(env._stages.first_rows._kernels) == 1
