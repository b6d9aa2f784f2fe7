"""modbot train"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from ..training.config import RANKS_NUM_ENVS, PPOConfig, TrainConfig, differences


@dataclass(frozen=True)
class Options:
    """Train a policy, and score it on bodies that it has never seen."""

    out: Path
    """The run's folder. An existing run is never overwritten."""
    config: Annotated[TrainConfig, tyro.conf.arg(name="")] = TrainConfig()
    resume: bool = False
    """Go on from the last checkpoint in --out, with the run's own settings."""
    logger: Literal["tensorboard", "wandb"] | None = None
    """Where to log beside metrics.csv."""
    checkpoint_seconds: float = 20.0


def main(arguments: list[str]) -> None:
    defaults = TrainConfig()
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:  # under torchrun
        defaults = TrainConfig(ppo=PPOConfig(num_envs=RANKS_NUM_ENVS))
    default = Options(tyro.MISSING, defaults)
    options = tyro.cli(Options, args=arguments, prog="modbot train", default=default)
    if not options.resume:
        _refuse_unused(options.config, defaults)

    from ..evaluation.tables import print_summary
    from ..training.ranks import launched_ranks
    from ..training.resuming import stored_config
    from ..training.run import train

    with launched_ranks() as ranks:
        if ranks.ask(lambda: options.resume):  # again, so that only typed settings can conflict
            stored = Options(options.out, ranks.ask(lambda: stored_config(options.out)))
            options = tyro.cli(Options, args=arguments, default=stored)
        result = train(
            options.out,
            options.config,
            resume=options.resume,
            logger=options.logger,
            checkpoint_seconds=options.checkpoint_seconds,
            ranks=ranks,
        )
    if result.scores:
        bodies = options.config.body or f"{options.config.eval_bodies} unseen bodies"
        print_summary(result.scores, f"After {result.steps:,} steps: {bodies}, on C MuJoCo")
    if ranks.is_first:
        print(f"The run is in {options.out}")


def _refuse_unused(config: TrainConfig, defaults: TrainConfig) -> None:
    """A setting that was typed must not be ignored."""
    reasons = dict.fromkeys(("ppo", "sac", "mappo"), f"--algo {config.algo}")
    del reasons[config.algo]
    if config.algo == "mappo":
        reasons["network"] = "--algo mappo, which has --mappo.network"
    if config.init is not None:
        reasons |= dict.fromkeys(("network", "mappo.network"), "--init, which keeps its network")
    if config.body is not None:
        reasons["pool"] = "--body"
    for name in differences(config, defaults):
        for section, reason in reasons.items():
            if f"{name}.".startswith(f"{section}."):
                raise ValueError(f"--{name.replace('_', '-')} has no effect with {reason}")
