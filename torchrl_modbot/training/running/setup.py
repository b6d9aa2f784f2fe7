"""Builds a run's bodies, env and learner from its settings."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ...body import BodySpec, find_body, sample_bodies
from ...envs.modbot.env import ModBotEnv
from ...envs.modbot.presets import preset_options
from ...policies.policy import Policy
from ..config import TrainConfig
from ..learning.learner import Learner
from ..learning.on_policy import OnPolicy
from ..mappo import LegMAPPO
from ..ppo import PPO
from ..ranks import ALONE, Ranks
from ..sac import SAC

_LEARNERS = {"ppo": PPO, "sac": SAC, "mappo": LegMAPPO}


def training_bodies(config: TrainConfig) -> Sequence[BodySpec]:
    if config.body is not None:
        return [find_body(config.body)]
    return sample_bodies(config.pool, config.seed)


def require_shareable(config: TrainConfig, ranks: Ranks) -> None:
    """Refuse settings that cannot be split evenly among the ranks."""
    if ranks.count == 1:
        return
    if config.algo == "sac":
        raise ValueError(f"sac trains in one process, not {ranks.count}; ppo and mappo can share")
    settings = getattr(config, config.algo)
    if settings.num_envs % ranks.count:
        raise ValueError(
            f"{config.algo}.num_envs counts the envs of all ranks, so it must be a multiple of "
            f"{ranks.count}, got {settings.num_envs}"
        )
    try:
        dataclasses.replace(settings, num_envs=settings.num_envs // ranks.count)
    except ValueError as error:
        raise ValueError(f"for each of {ranks.count} ranks, {error}") from None


def observation_groups(config: TrainConfig, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The preset's groups, or in their place those among the user's `changes`."""
    groups = {**preset_options(config.preset)["observations"], **changes.get("observations", {})}
    if config.blind:
        actor = groups["observation"]
        groups["observation"] = dataclasses.replace(
            actor, terms={**actor.terms, "morphology": None}
        )
    return groups


def make_env(
    config: TrainConfig,
    bodies: Sequence[BodySpec],
    changes: Mapping[str, Any],
    ranks: Ranks = ALONE,
) -> ModBotEnv:
    """The preset's env with the user's `changes`, and this rank's share of the envs and bodies."""
    groups = observation_groups(config, changes)
    return ModBotEnv(
        **{**preset_options(config.preset), **changes, "observations": groups},
        bodies=bodies[ranks.index % len(bodies) :: ranks.count],
        num_envs=getattr(config, config.algo).num_envs // ranks.count,
        backend=config.backend,
        device=ranks.device(config.device),
        seed=config.seed,
    )


def make_learner(
    config: TrainConfig, env: ModBotEnv, start: Policy | None, ranks: Ranks = ALONE
) -> Learner:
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
    learner = _LEARNERS[config.algo](env, policy, getattr(config, config.algo))
    if isinstance(learner, OnPolicy):
        learner.join(ranks)
    return learner
