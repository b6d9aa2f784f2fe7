"""What `modbot bench` measures."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from ..body import sample_bodies
from ..physics.fused.language.lanes import WIDTH
from ..runs.metrics import MetricsFile
from ..threads import thread_count
from ..training.learning.learner import layer_dtype
from .workloads import bare_mujoco, physics, seconds_per_call, whole_steps

POOL = 1000
_BUILD = """
import time
from torchrl_modbot import ModBotEnv, sample_bodies
start = time.perf_counter()
env = ModBotEnv(num_envs={num_envs}, bodies=sample_bodies({pool}))
env.rand_step(env.reset())
print(time.perf_counter() - start)
"""


class Figure(NamedTuple):
    what: str
    value: str
    ratio: float | None = None  # to bare `mujoco.batch` physics on as many cores


def describe_machine() -> str:
    cpu, layers = torch.cpu.get_capabilities().get("cpu_name"), layer_dtype(torch.device("cpu"))
    return f"{cpu}, {thread_count()} threads, {WIDTH} SIMD lanes, {layers} layers"


def measure(num_envs: int, seconds: float, train_steps: int | None) -> Iterator[Figure]:
    """`train_steps` is None for the default run, and 0 to leave training out."""
    bodies, threads = sample_bodies(min(POOL, num_envs)), thread_count()
    one_core = {
        "Bare mujoco.batch, one core": bare_mujoco(bodies, num_envs, 1),
        "Fused physics, one core": physics(bodies, num_envs, 1),
    }
    all_cores = {
        "Bare mujoco.batch": bare_mujoco(bodies, num_envs, threads),
        "Fused physics": physics(bodies, num_envs, threads),
        "Whole env steps, fused": whole_steps(bodies, num_envs),
        "Whole env steps, mujoco": whole_steps(bodies, num_envs, backend="mujoco"),
    }
    for workloads in (one_core, all_cores):
        times = seconds_per_call(workloads, seconds)
        bare = next(iter(times.values()))
        for what, each in times.items():
            yield Figure(what, f"{num_envs / each:,.0f} steps/s", bare / each)

    built = float(_python("-c", _BUILD.format(num_envs=num_envs, pool=len(bodies))))
    yield Figure(f"Building the env on {len(bodies):,} bodies", f"{built:.1f} s")
    if train_steps != 0:
        yield from _training(train_steps, bare / num_envs)


def _training(steps: int | None, bare_seconds_per_step: float) -> Iterator[Figure]:
    """The whole `modbot train` process: start-up, learning and the final score."""
    with tempfile.TemporaryDirectory() as folder:
        length = [] if steps is None else ["--steps", str(steps)]
        start = time.perf_counter()
        _python("-m", "torchrl_modbot", "train", "--out", folder, *length)
        elapsed = time.perf_counter() - start
        done = MetricsFile(Path(folder, "metrics.csv")).read()[-1]["steps"]
        score = json.loads(Path(folder, "score.json").read_bytes())["policy"]
    yield Figure(
        f"Training for {done:,.0f} steps",
        f"{elapsed:.0f} s",
        done * bare_seconds_per_step / elapsed,
    )
    yield Figure("  its errors", "{velocity_error:.3f} m/s, {yaw_error:.3f} rad/s".format(**score))
    yield Figure("  its falls", "{falls:.1%}".format(**score))
    if sys.platform != "win32":
        import resource

        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        yield Figure(
            "  its peak memory", f"{peak / (1e9 if sys.platform == 'darwin' else 1e6):.2f} GB"
        )


def _python(*arguments: str) -> str:
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
