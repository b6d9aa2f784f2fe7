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
from .mappo import LegMAPPO
from .ppo import PPO
from .sac import SAC

_LEARNERS = {"ppo": PPO, "sac": SAC, "mappo": LegMAPPO}


def training_bodies(config: TrainConfig) -> Sequence[BodySpec]:
    if config.body is not None:
        return [find_body(config.body)]
    return sample_bodies(config.pool, config.seed)


def make_env(
    config: TrainConfig, bodies: Sequence[BodySpec], changes: Mapping[str, Any]
) -> ModBotEnv:
    """The preset's env with the user's `changes`, whose observation groups replace its own."""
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
        num_envs=getattr(config, config.algo).num_envs,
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
    network = config.mappo.network if config.algo == "mappo" else config.network
    network = dataclasses.replace(network, squash=config.algo == "sac")
    policy = start or Policy(layout, network)
    if policy.config.squash != network.squash or (
        config.algo == "mappo" and policy.config.kind != network.kind
    ):
        raise ValueError(
            f"{config.algo} cannot go on from the policy to start from; "
            "use the algo that it was trained with"
        )
    return _LEARNERS[config.algo](env, policy, getattr(config, config.algo))


def starting_policy(config: TrainConfig) -> Policy | None:
    return None if config.init is None else load_policy(config.init)
