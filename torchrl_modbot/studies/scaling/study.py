"""Trains and scores every trial, one to a core, and picks up where an interruption left off."""

import dataclasses
import functools
import multiprocessing
import signal
from collections.abc import Callable
from pathlib import Path

import torch

from ... import checks
from ...body import held_out_bodies, out_of_range_bodies
from ...evaluation.scores import Controller, score, stand_still
from ...runs.folder import RunFolder, claim
from ...runs.storage import load_json, save_json
from ...training.config import TrainConfig, differences
from ...training.run import train
from .analysis import Results, Row
from .config import ScalingConfig, Trial


def scaling_study(
    out: str | Path,
    config: ScalingConfig | None = None,
    *,
    workers: int | None = None,
    on_trial: Callable[[Row], None] = lambda row: None,
) -> Results:
    """Run the study in the folder `out`, or finish the one that is there.

    `workers` processes of one thread each train at once; by default, one for each core.
    """
    out, config = Path(out), config or ScalingConfig()
    cores = torch.get_num_threads()
    workers = cores if workers is None else checks.integer("workers", workers, 1, 4 * cores)
    settings = out / "study.json"
    with claim(out, settings):
        if not settings.exists():
            save_json(settings, dataclasses.asdict(config))
        elif conflicts := differences(config, ScalingConfig(**load_json(settings))):
            listed = "; ".join(
                f"{key} is {new}, it has {old}" for key, (new, old) in conflicts.items()
            )
            raise ValueError(f"{out} holds a study with other settings: {listed}")

        rows = []
        run = functools.partial(_run, out, config)
        # Leaving the pool ends its workers, whose runs then go on from their last checkpoints.
        with multiprocessing.get_context("spawn").Pool(workers, _start_worker) as pool:
            for row in pool.imap_unordered(run, config.trials()):
                rows.append(row)
                on_trial(row)

        rows.sort(key=lambda row: (row["steps"], row["pool"], row["seed"]))
        results = Results(rows, standing=_errors(stand_still, config))
        results.write_csv(out / "scaling.csv")
        results.plot(out / "scaling.png")
    return results


def _start_worker() -> None:
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle


def _run(out: Path, config: ScalingConfig, trial: Trial) -> Row:
    path = out / trial.name
    folder, result = RunFolder(path), path / "trial.json"
    if not result.exists():
        settings = TrainConfig(steps=trial.steps, seed=trial.seed, pool=trial.pool, eval_bodies=0)
        policy = train(path, settings, resume=folder.holds_run, show_progress=False).policy
        visited = int(folder.metrics.read()[-1]["bodies_visited"])
        save_json(result, {**trial._asdict(), "bodies_visited": visited, **_errors(policy, config)})
    return load_json(result)


def _errors(policy: Controller, config: ScalingConfig) -> Row:
    suites = {
        "in_range": held_out_bodies(config.eval_bodies),
        "out_of_range": out_of_range_bodies(config.eval_bodies // 2),
    }
    return {
        f"{suite}_{measure}": value
        for suite, bodies in suites.items()
        for measure, value in score(policy, bodies).summary().items()
    }
