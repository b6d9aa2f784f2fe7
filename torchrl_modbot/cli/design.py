"""modbot design"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tyro

from ..studies.design.config import DesignConfig


@dataclass(frozen=True)
class Options:
    """Search for the best body within your limits. Lengths are in metres and masses in kg."""

    run: tyro.conf.Positional[str | None] = None
    """A run folder, a policy file or "sim2real". By default, the shipped generalist."""
    out: Path = Path("designs")
    """A new or empty folder for the body files, their scores and the plot."""
    config: Annotated[DesignConfig, tyro.conf.arg(name="")] = field(default_factory=DesignConfig)


def main(arguments: list[str]) -> None:
    options = tyro.cli(Options, args=arguments, prog="modbot design")

    import rich

    from ..runs.policy_file import load_policy
    from ..studies.design.results import require_vacant
    from ..studies.design.search import design_bodies

    require_vacant(options.out)
    policy = load_policy(options.run)
    options.out.mkdir(parents=True, exist_ok=True)  # if it cannot be, say so before the search
    designs = design_bodies(options.config, policy, on_progress=lambda s: print(s, flush=True))
    rich.print(designs.table())
    designs.save(options.out)
    print(f"Wrote the body files, designs.csv and trade-off.png in {options.out}")
