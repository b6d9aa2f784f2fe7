"""A wide survey of every leg count, then CMA-ES for each while it keeps up with the best."""

import math
from collections.abc import Callable, Mapping, Sequence

import cma
import numpy as np

from .config import DesignConfig
from .course import Array
from .space import Space
from .trials import Judge, Trials

_ENVS = 2  # for each body of a generation; leg counts that drop out leave theirs to the rest
_ELITE = 0.03  # the share of the survey at whose mean CMA-ES starts
_SPREAD = 0.2  # of the first generation, as a share of each range
_GRACE = 4  # generations before a leg count can drop out
_LAG = 0.25  # in cost, behind the best, at which it does


def evolve(config: DesignConfig, judge: Judge, on_progress: Callable[[str], None]) -> list[Trials]:
    """Every batch that was tried: the survey, then each generation."""
    spaces = [Space(config, legs) for legs in config.leg_counts()]
    share, batches = config.candidates // len(spaces), []

    def costs(name: str, asked: Mapping[Space, Sequence[Array] | Array], envs: int) -> Array:
        """(spaces, points): the points of every space, scored in one batch."""
        bodies = [space.body(point) for space, points in asked.items() for point in points]
        batches.append(trials := judge(bodies, envs))
        legs = ", ".join(str(space.legs) for space in asked)
        sound = f"{trials.feasible.mean():.0%} with no fall or collision"
        on_progress(f"{name}: {len(bodies):,} bodies of {legs} legs, {sound}")
        return trials.cost.reshape(len(asked), -1)

    survey = {space: judge.rng.random((share, space.dimensions)) for space in spaces}
    elites = costs("Survey", survey, 1).argsort()[:, : math.ceil(_ELITE * share)]
    options = {
        "popsize": share // 4,
        "bounds": [0, 1],
        "verbose": -9,
        # So that cma neither seeds nor draws from NumPy's global generator.
        "seed": np.nan,
        "randn": lambda *shape: judge.rng.standard_normal(shape),
    }
    searches = {
        space: cma.CMAEvolutionStrategy(survey[space][rows].mean(axis=0), _SPREAD, options)
        for space, rows in zip(spaces, elites, strict=True)
    }
    for generation in range(1, config.generations + 1):
        asked = {space: search.ask() for space, search in searches.items()}
        envs = _ENVS * len(spaces) // len(searches)
        told = costs(f"Generation {generation} of {config.generations}", asked, envs)
        for (space, points), cost in zip(asked.items(), told, strict=True):
            searches[space].tell(points, cost.tolist())
            if generation >= _GRACE and cost.min() > told.min() + _LAG:
                del searches[space]
    return batches
