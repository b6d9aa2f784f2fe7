"""modbot bench"""

from dataclasses import dataclass

import tyro

from .. import checks


@dataclass(frozen=True)
class Options:
    """Measure this machine's speed, as ratios to C MuJoCo's bare physics on the same cores."""

    num_envs: int = 4096
    seconds: float = 3.0
    """How long to time each workload."""
    train_steps: int | None = None
    """The length of the timed training run. By default the default run's; 0 leaves it out."""


def main(arguments: list[str]) -> None:
    options = tyro.cli(Options, args=arguments, prog="modbot bench")
    checks.integer("num_envs", options.num_envs, 1, 1 << 16)
    checks.number("seconds", options.seconds, 0.01, 3600)
    checks.integer("train_steps", options.train_steps or 0, 0)

    from ..bench.suite import describe_machine, measure

    print(f"{options.num_envs:,} envs on {describe_machine()}")
    for what, value, ratio in measure(options.num_envs, options.seconds, options.train_steps):
        print(f"{what:36}{value:>24}" + ("" if ratio is None else f"{ratio:9.2f}x"), flush=True)
