"""`train`: from settings to a scored run folder."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ... import checks
from ...body import BodySpec, held_out_bodies
from ...evaluation.scores import Scores, score, stand_still
from ...policies.policy import Policy
from ...runs.folder import RunFolder
from ..config import TrainConfig
from ..ranks import ALONE, Ranks
from .loop import Training
from .plan import make_plan
from .progress import LoggerName, external_logger, progress_bar, require_logger
from .resuming import described
from .setup import make_env, make_learner, observation_groups
from .streams import seeded

_SPECIALIST_REPEATS = 16


@dataclass(frozen=True)
class TrainResult:
    policy: Policy
    steps: int
    scores: Mapping[str, Scores]
    """Of "policy" and "standing still". Empty if `eval_bodies` is 0, and past the first rank."""


def train(
    out: str | Path,
    config: TrainConfig | None = None,
    *,
    resume: bool = False,
    bodies: Sequence[BodySpec] | None = None,
    env_options: Mapping[str, Any] | None = None,
    logger: LoggerName | None = None,
    checkpoint_seconds: float = 20.0,
    show_progress: bool = True,
    ranks: Ranks = ALONE,
) -> TrainResult:
    """Train a policy into the folder `out`, which must be new unless `resume` is set.

    Args:
        config: by default that of `modbot train`, or when resuming the run's own.
        bodies: a pool of your own in place of the sampled one. The run stores it.
        env_options: `ModBotEnv` keywords such as `rewards`, on top of the preset's. They may hold
            code, so the run only describes them: pass them again to resume.
        logger: where to log beside `metrics.csv`.
        ranks: from `launched_ranks`, to share the work. All get the policy. The first alone reads
            and writes files, and gets the scores.
    """
    folder, env_options = RunFolder(out), dict(env_options or {})
    ranks.ask(lambda: require_logger(logger))
    interval = ranks.ask(lambda: checks.number("checkpoint_seconds", checkpoint_seconds, 0))
    config, pool, start = make_plan(folder, config, bodies, env_options, resume, ranks)

    with contextlib.ExitStack() as stack:
        stack.enter_context(seeded(torch.device("cpu"), ranks.seed(config.seed)))
        # Everything that can refuse the settings comes before the folder is touched.
        env = stack.enter_context(contextlib.closing(make_env(config, pool, env_options, ranks)))
        if env.device.type != "cpu":
            stack.enter_context(seeded(env.device, ranks.seed(config.seed)))
        if env.device.type == "cuda":
            stack.enter_context(torch.cuda.device(env.device))
        learner = make_learner(config, env, start, ranks)
        ranks.ask(lambda: stack.enter_context(folder.locked()))
        if not resume:
            ranks.ask(lambda: folder.create(pool, start))
        training = Training(folder, env, learner, len(pool))
        iterations = max(1, config.steps // training.batch_steps)
        if iterations < training.iteration:
            raise ValueError(f"steps must be at least the {training.steps:,} that are already done")
        settings = dataclasses.asdict(config), described(env_options), ranks.count
        ranks.ask(lambda: folder.save_settings(*settings))

        total, reports = iterations * training.batch_steps, []
        with contextlib.ExitStack() as displays:
            if ranks.is_first:
                bar = displays.enter_context(progress_bar(total, training.steps, show_progress))
                log = displays.enter_context(external_logger(logger, folder.path))
                reports = [folder.metrics.append, bar, log]
            training.run(iterations, interval, reports)
        policy = learner.policy.cpu().eval().requires_grad_(False)
        scores = _held_out_scores(policy, config, pool, env_options) if ranks.is_first else {}
        if scores:
            folder.save_score({"steps": total, **{k: x.summary() for k, x in scores.items()}})
    return TrainResult(policy, total, scores)


def _held_out_scores(
    policy: Policy, config: TrainConfig, pool: Sequence[BodySpec], env_options: Mapping[str, Any]
) -> dict[str, Scores]:
    """A specialist is scored on its own body, with fresh commands."""
    if config.eval_bodies == 0:
        return {}
    bodies, repeats = (
        (pool, _SPECIALIST_REPEATS) if config.body else (held_out_bodies(config.eval_bodies), 1)
    )
    options: dict[str, Any] = {}
    if any(term.source is None for term in policy.layout.terms):  # only the user has their code
        group = observation_groups(config, env_options)["observation"]
        options["observations"] = {"observation": group}
    return {
        "policy": score(policy, bodies, repeats=repeats, **options),
        "standing still": score(stand_still, bodies, repeats=repeats),
    }
