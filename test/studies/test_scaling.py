import csv
import json
import multiprocessing
import shutil
import time

import psutil
import pytest
import rank_jobs
from launching import FORKS, PATIENCE, on_two_ranks

from torchrl_modbot.cli import main
from torchrl_modbot.runs.folder import RunFolder
from torchrl_modbot.studies.scaling.analysis import Results
from torchrl_modbot.studies.scaling.config import ScalingConfig
from torchrl_modbot.studies.scaling.study import scaling_study


def test_the_default_study_is_the_documented_one():
    config = ScalingConfig()
    equal = {(t.pool, t.seed) for t in config.trials() if t.steps == config.steps}
    assert equal == {(2**power, seed) for power in range(11) for seed in range(3)}
    assert len(config.trials()) == len(equal) + 3


def test_the_fit_recovers_a_known_law_and_ignores_the_control():
    rows = [
        {"pool": n, "steps": 10, "in_range_velocity_error": 0.04 + 0.2 * n**-0.7}
        for n in (1, 2, 4, 8, 16, 32)
    ]
    control = {"pool": 4, "steps": 40, "in_range_velocity_error": 5.0}
    assert Results([*rows, control], {}).fit("in_range") == pytest.approx(
        (0.04, 0.2, 0.7), rel=1e-3
    )


def test_a_study_runs_and_goes_on_after_an_interruption(tmp_path):
    config = ScalingConfig(largest_pool=2, steps=1, seeds=1, control_pool=1, eval_bodies=2)
    first = scaling_study(tmp_path, config, workers=1)
    with (tmp_path / "scaling.csv").open() as file:
        assert [row["bodies_visited"] for row in csv.DictReader(file)] == ["1", "2", "1"]
    assert (tmp_path / "scaling.png").stat().st_size > 0

    unstarted, unscored, finished = (tmp_path / trial.name for trial in config.trials())
    shutil.rmtree(unstarted)
    (unscored / "trial.json").unlink()
    settings = json.loads((unscored / "run.json").read_text())
    settings["config"]["ppo"]["clip"] = 0.3  # as if the default had changed since
    (unscored / "run.json").write_text(json.dumps(settings))
    written = (finished / "policy.safetensors").stat().st_mtime_ns
    assert scaling_study(tmp_path, config, workers=1) == first
    assert (finished / "policy.safetensors").stat().st_mtime_ns == written
    with pytest.raises(ValueError, match="other settings: seeds is 3, it has 1"):
        scaling_study(
            tmp_path, ScalingConfig(largest_pool=2, steps=1, control_pool=1, eval_bodies=2)
        )


def test_the_device_reaches_the_runs_and_does_not_bind_the_study(tmp_path):
    with pytest.raises(SystemExit, match="device 'gpu' cannot be used"):
        main(["scaling", "--out", str(tmp_path), "--workers", "1", "--device", "gpu"])
    assert not list(tmp_path.glob("pool-*"))
    assert "gpu" not in (tmp_path / "study.json").read_text()


def test_foreign_settings_are_refused_by_name(tmp_path):
    (tmp_path / "study.json").write_text('{"format_version": 1, "future": 1}')
    with pytest.raises(ValueError, match="study.json is damaged"):
        scaling_study(tmp_path)


def test_ranks_share_the_runs_and_the_first_writes_the_table(tmp_path):
    config = ScalingConfig(largest_pool=1, steps=1, seeds=1, control_pool=1, eval_bodies=2)
    first, second = on_two_ranks(tmp_path, rank_jobs.study, config)
    assert first == second
    assert [row["steps"] for row in first.rows] == [1, 3]
    for rank, trial in enumerate(config.trials()):
        runs = tmp_path.glob(f"{rank}/study/*/trial.json")
        assert [run.parent.name for run in runs] == [trial.name]
    assert list(tmp_path.glob("*/study/scaling.csv")) == [tmp_path / "0/study/scaling.csv"]


@pytest.mark.slow
def test_a_killed_study_leaves_no_worker_holding_a_run(tmp_path):
    study = FORKS.Process(target=rank_jobs.solo_study, args=[tmp_path])
    study.start()
    while study.is_alive() and not any(tmp_path.glob("*/run.json")):
        time.sleep(0.1)
    (worker,) = psutil.Process(study.pid).children()
    study.kill()
    worker.wait(PATIENCE / 10)
    (run,) = tmp_path.glob("pool-*")
    with RunFolder(run).locked():
        assert not (run / "trial.json").exists()


def test_a_dead_worker_stops_the_study_with_a_reason(tmp_path):
    def kill_workers(row):
        for worker in multiprocessing.active_children():
            worker.kill()

    config = ScalingConfig(largest_pool=2, steps=1, seeds=1, eval_bodies=2)
    with pytest.raises(ChildProcessError, match="a worker died"):
        scaling_study(tmp_path, config, workers=1, on_trial=kill_workers)
