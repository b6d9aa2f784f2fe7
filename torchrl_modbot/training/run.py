"""`train`: from settings to a scored run folder."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from .. import checks
from ..body import BodySpec, held_out_bodies
from ..envs.pool import as_pool
from ..evaluation.scores import Scores, score, stand_still
from ..policies.policy import Policy
from ..runs.folder import RunFolder
from .config import TrainConfig
from .loop import Training
from .progress import LoggerName, external_logger, progress_bar, require_logger
from .resuming import check_resumable, described
from .setup import make_env, make_learner, starting_policy, training_bodies

_SPECIALIST_REPEATS = 16


@dataclass(frozen=True)
class TrainResult:
    policy: Policy
    steps: int
    scores: Mapping[str, Scores]  # "policy" and "standing still"; empty if none was asked for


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
) -> TrainResult:
    """Train a policy into the folder `out`, which must be new unless `resume` is set.

    Args:
        config: by default `TrainConfig()`, or when resuming the run's own.
        bodies: a pool of your own in place of the sampled one. The run stores it.
        env_options: `ModBotEnv` keywords such as `rewards`, on top of the preset's. They may hold
            code, so the run only describes them: pass them again to resume.
        logger: where to log beside `metrics.csv`.
    """
    folder, env_options = RunFolder(out), dict(env_options or {})
    require_logger(logger)
    checks.number("checkpoint_seconds", checkpoint_seconds, 0)
    if resume:
        config = check_resumable(folder, config, bodies, env_options)
        bodies, start = folder.load_bodies(), folder.load_start()
    else:
        folder.require_vacant()
        config = config or TrainConfig()
        bodies = training_bodies(config) if bodies is None else as_pool(bodies)
        start = starting_policy(config)

    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        torch.manual_seed(config.seed)
        # Everything that can refuse the settings comes before the folder is touched.
        env = stack.enter_context(contextlib.closing(make_env(config, bodies, env_options)))
        learner = make_learner(config, env, start)
        stack.enter_context(folder.locked())
        if not resume:
            folder.create(bodies, start)
        training = Training(folder, env, learner)
        iterations = max(1, config.steps // training.batch_steps)
        if iterations < training.iteration:
            raise ValueError(f"steps must be at least the {training.steps:,} that are already done")
        folder.save_settings(dataclasses.asdict(config), described(env_options))

        total = iterations * training.batch_steps
        with (
            progress_bar(total, training.steps, show_progress) as bar,
            external_logger(logger, folder.path) as log,
        ):
            training.run(iterations, checkpoint_seconds, [bar, log])
        policy = learner.policy.cpu().eval().requires_grad_(False)
        scores = _held_out_scores(policy, config, bodies, env_options)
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
        options["observations"] = {"observation": env_options["observations"]["observation"]}
    return {
        "policy": score(policy, bodies, repeats=repeats, **options),
        "standing still": score(stand_still, bodies, repeats=repeats),
    }
