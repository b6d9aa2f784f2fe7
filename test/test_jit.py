"""The compiled code's cache, in real processes, on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import torchrl_modbot

# Root ignores permissions unless it gives up that capability.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
WARNING = "set NUMBA_CACHE_DIR"

RACE = """
import multiprocessing, time
from numba.core.caching import FunctionCache, IndexDataCacheFile
from torchrl_modbot.jit import cached_njit

@cached_njit
def double(x):
    return 2 * x

def after(owner, name, wait):
    method = getattr(owner, name)
    setattr(owner, name, lambda *args: (wait(), method(*args))[1])

def compile_for(x, index_delay, data_delay):
    after(type(double._cache), "save_overload", barrier.wait)
    after(IndexDataCacheFile, "_save_index", lambda: time.sleep(index_delay))
    after(IndexDataCacheFile, "_save_data", lambda: time.sleep(data_delay))
    double(x)

# Unlocked, both take entry 1, and it ends up with the float's index and the integer's code.
fork = multiprocessing.get_context("fork")
barrier = fork.Barrier(2)
racers = [fork.Process(target=compile_for, args=x) for x in ((1, 0.2, 0.5), (1.5, 0.4, 0))]
[racer.start() for racer in racers]
[racer.join() for racer in racers]
print(double(1.25), double(3), sum(double.stats.cache_hits.values()))
"""
DRAW = """
import torch
from torchrl_modbot.task.random import Random
print(Random(torch.arange(2)).uniform(1).shape.numel())
"""
WALK = """
from torchrl_modbot import ModBotEnv, load_policy
for backend in ("fused", "mujoco"):
    env = ModBotEnv(backend=backend, num_envs=64, num_threads=2, seed=0)
    print(env.rollout(3, load_policy())["next", "reward"].sum().item())
"""


@pytest.fixture
def install(tmp_path):
    """A folder that holds the package with a cold cache, and an empty home."""
    source, cold = Path(torchrl_modbot.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, tmp_path / "site" / source.name, ignore=cold)
    (tmp_path / "home").mkdir()
    yield tmp_path
    subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)


def start(install, code, read_only=()):
    script, home = install / "site" / "script.py", str(install / "home")
    if not script.exists():
        script.write_text(code)
    for folder in read_only:
        subprocess.run(["chmod", "-R", "a-w", install / folder], check=True)
    return subprocess.Popen(
        [*AS_A_USER, sys.executable, script],
        env={"HOME": home, "PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"},
        cwd=home,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.split(), errors


def cached_in(install):
    return {file.relative_to(install).parts[0] for file in install.rglob("*.nbc")}


def test_processes_that_compile_for_different_types_keep_their_own_entries(install):
    assert finish(start(install, RACE))[0] == ["2.5", "6", "2"]


@pytest.mark.parametrize(
    "code", [pytest.param(DRAW, id="draw"), pytest.param(WALK, id="walk", marks=pytest.mark.slow)]
)
def test_with_nowhere_to_write_it_runs_and_says_so_once(install, code):
    output, errors = finish(start(install, code, read_only=("site", "home")))
    assert float(output[0]) > 0
    assert errors.count(WARNING) == 1
    assert cached_in(install) == set()


@pytest.mark.slow
def test_several_processes_start_at_once_from_a_read_only_install(install):
    processes = [start(install, WALK, read_only=("site",)) for _ in range(3)]
    first, *others = map(finish, processes)
    assert cached_in(install) == {"home"}
    written = {file: file.stat().st_mtime_ns for file in install.rglob("*.nbc")}
    assert [*others, finish(start(install, WALK))] == [first] * 3
    assert WARNING not in first[1]
    assert {file: file.stat().st_mtime_ns for file in install.rglob("*.nbc")} == written
