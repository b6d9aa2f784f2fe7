"""What a run starts from, as the first rank reads it from the folder or makes it anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...body import BodySpec
from ...envs.modbot.pool import as_pool
from ...policies.policy import Policy
from ...runs.folder import RunFolder
from ...runs.policy_file import load_policy
from ..config import TrainConfig
from ..ranks import Ranks
from .resuming import check_resumable, described
from .setup import require_shareable, training_bodies


class Plan(NamedTuple):
    config: TrainConfig
    bodies: Sequence[BodySpec]
    start: Policy | None


@dataclass(frozen=True)
class _Request:
    config: TrainConfig
    env_options: Any
    resume: bool


def make_plan(
    folder: RunFolder,
    config: TrainConfig | None,
    bodies: Sequence[BodySpec] | None,
    env_options: Mapping[str, Any],
    resume: bool,
    ranks: Ranks,
) -> Plan:
    """Takes the arguments of `train`, and writes nothing."""

    def resumed() -> Plan:
        stored = check_resumable(folder, config, bodies, env_options, ranks.count)
        return Plan(stored, folder.load_bodies(), folder.load_start())

    def new() -> Plan:
        folder.require_vacant()
        require_shareable(given, ranks)
        pool = training_bodies(given) if bodies is None else as_pool(bodies)
        return Plan(given, pool, None if given.init is None else load_policy(given.init))

    given = config or TrainConfig.for_ranks(ranks.count)
    ranks.require_alike(_Request(given, described(env_options), resume))
    return ranks.ask(resumed if resume else new)
