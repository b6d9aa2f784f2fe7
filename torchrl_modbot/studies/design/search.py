"""`design_bodies`: evolve bodies, try the best at length, check them, and score them afresh."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from ...body import TEST_SET, BodySpec
from ...evaluation.scores import SEED, score
from ...policies.policy import Policy
from ...runs.policy_file import load_policy
from ..check.report import check_body
from .config import DesignConfig
from .course import run_course, sprint_course
from .evolution import evolve
from .results import Design, Designs
from .trials import Judge, Trials

_SHORTLISTED = 16  # bodies for each leg count
_ENVS = 64  # for each body of the shortlist, and for each winner


def design_bodies(
    config: DesignConfig | None = None,
    policy: Policy | None = None,
    *,
    on_progress: Callable[[str], None] = lambda line: None,
) -> Designs:
    """Search for the best body of each leg count. `policy` is by default the shipped generalist."""
    config, policy = config or DesignConfig(), load_policy() if policy is None else policy
    hexapod = TEST_SET["hexapod"]
    reference = dataclasses.replace(hexapod, plate_mass=hexapod.plate_mass + config.payload)
    rng = np.random.default_rng(config.seed)
    judge = Judge(policy, config.objective, reference, rng, config.device)
    batches = evolve(config, judge, on_progress)

    on_progress("Trying the best at length, checking them, and scoring the winners on C MuJoCo")
    counts = config.leg_counts()
    latest = {len(body.legs): batch for batch in batches for body in batch.bodies}
    best = [body for n in counts for body in _ranked(latest[n], n)[:_SHORTLISTED]]
    shortlist = judge(best, _ENVS)
    passing = (
        next((body for body in _ranked(shortlist, n) if check_body(body, policy).passed), None)
        for n in counts
    )
    costs = dict(zip(shortlist.bodies, shortlist.cost, strict=True))
    winners = sorted(filter(None, passing), key=costs.__getitem__)
    if not winners:
        raise ValueError("none of the best bodies found passes the check; widen the limits")
    named = [dataclasses.replace(b, name=f"{config.objective}-{len(b.legs)}-legs") for b in winners]
    seed = SEED + 1 + config.seed  # neither the search's nor the check's
    first, *others = (_final_score(policy, body, seed) for body in (reference, *named))
    return Designs(config, first, others, batches)


def _ranked(trials: Trials, legs: int) -> Sequence[BodySpec]:
    """The distinct bodies with so many legs, best first."""
    bodies = (trials.bodies[row] for row in np.argsort(trials.cost))
    return list(dict.fromkeys(body for body in bodies if len(body.legs) == legs))


def _final_score(policy: Policy, body: BodySpec, seed: int) -> Design:
    """A batch of its own for each body, so that all get the same commands."""
    scores = score(policy, body, repeats=_ENVS, seed=seed)
    sprint = run_course(policy, [body], sprint_course(8), seed, backend="mujoco")
    return Design(
        body,
        velocity_error=float(scores.velocity_error[0]),
        yaw_error=float(scores.yaw_error[0]),
        cost_of_transport=float(scores.cost_of_transport[0]),
        speed=float(sprint.speed[0]),
        falls=float(scores.falls[0]),
    )
