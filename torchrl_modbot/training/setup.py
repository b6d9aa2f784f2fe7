"""Builds a run's bodies, env and learner from its settings."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ..body import BodySpec, find_body, sample_bodies
from ..envs.modbot import ModBotEnv
from ..envs.presets import preset_options
from ..policies.policy import Policy
from ..runs.policy_file import load_policy
from .config import TrainConfig
from .learner import Learner
from .ppo import PPO


def training_bodies(config: TrainConfig) -> Sequence[BodySpec]:
    if config.body is not None:
        return [find_body(config.body)]
    return sample_bodies(config.pool, config.seed)


def make_env(
    config: TrainConfig, bodies: Sequence[BodySpec], changes: Mapping[str, Any]
) -> ModBotEnv:
    """The preset's env with the user's `changes`; their observation groups replace its own by name."""
    preset = preset_options(config.preset)
    groups = {**preset["observations"], **changes.get("observations", {})}
    if config.blind:
        actor = groups["observation"]
        groups["observation"] = dataclasses.replace(
            actor, terms={**actor.terms, "morphology": None}
        )
    return ModBotEnv(
        **{**preset, **changes, "observations": groups},
        bodies=bodies,
        num_envs=config.ppo.num_envs,
        backend=config.backend,
        device=config.device,
        seed=config.seed,
    )


def make_learner(config: TrainConfig, env: ModBotEnv, start: Policy | None) -> Learner:
    """`start` is a policy to go on from; None starts afresh."""
    layout = env.observations.layout()
    if start is not None and start.layout.to_json() != layout.to_json():
        raise ValueError(
            "the policy to start from observes other terms than this run; "
            "use the preset, `blind` setting and observations that it was trained with"
        )
    return PPO(env, start or Policy(layout, config.network), config.ppo)


def starting_policy(config: TrainConfig) -> Policy | None:
    return None if config.init is None else load_policy(config.init)
