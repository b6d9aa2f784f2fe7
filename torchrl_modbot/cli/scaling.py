"""modbot scaling"""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import tyro

from ..studies.scaling.config import QUICK, ScalingConfig


@dataclass(frozen=True)
class Options:
    """Measure how the error on unseen bodies falls with the number of bodies trained on."""

    out: Path
    """The study's folder. Run the same command again to go on after an interruption."""
    quick: bool = False
    """Half the steps and half the evaluation bodies: about ten minutes on two cores."""
    config: Annotated[ScalingConfig, tyro.conf.arg(name="")] = ScalingConfig()
    workers: int | None = None
    """Runs that train at once in each rank; by default, one for each core."""
    device: str = "cpu"
    """Where new runs train. They are scored on C MuJoCo."""


def main(arguments: list[str]) -> None:
    options = tyro.cli(Options, args=arguments, prog="modbot scaling")
    if options.quick:  # again, so that typed settings still win
        options = tyro.cli(Options, args=arguments, default=Options(options.out, config=QUICK))

    import rich

    from ..studies.scaling.analysis import SUITES, Row
    from ..studies.scaling.study import scaling_study
    from ..training.ranks import launched_ranks

    def report(row: Row) -> None:
        line = "{pool:>5} bodies, {steps:,} steps, seed {seed}: {in_range_velocity_error:.3f} m/s"
        print(line.format(**row), flush=True)

    # A rank that has finished its share may wait long for the others.
    with launched_ranks(patience=timedelta(days=7)) as ranks:
        if ranks.is_first:
            print(f"{len(options.config.trials())} runs", flush=True)
        results = scaling_study(
            options.out,
            options.config,
            workers=options.workers,
            device=options.device,
            on_trial=report,
            ranks=ranks,
        )
    if not ranks.is_first:
        return
    rich.print(results.table())
    for suite, title in SUITES.items():
        print(f"Velocity error, {title}: {results.fit(suite)}")
    print(f"Wrote scaling.csv and scaling.png in {options.out}")
