"""Speeds as ratios. The workloads of a group take turns, and its first is the baseline.

python benchmarks/ratios.py
"""

from collections.abc import Callable

import interfaces
import tyro

from torchrl_modbot import sample_bodies
from torchrl_modbot.bench.workloads import Workload, bare_mujoco, seconds_per_call, whole_steps
from torchrl_modbot.envs.modbot.presets import preset_options
from torchrl_modbot.threads import thread_count

Group = dict[str, tuple[Workload, int]]  # each with the env-steps of one call

N = 4096
BODIES = sample_bodies(1000)
LEAN_COLLECTOR = {"return_same_td": True, "track_traj_ids": False}


def against_mujoco(count: int) -> Group:
    return {
        f"bare mujoco.batch, {count} envs": (bare_mujoco(BODIES, count, thread_count()), count),
        "whole env steps": (whole_steps(BODIES[:count], count), count),
    }


def sizes() -> Group:
    return {f"{count:,} envs": (whole_steps(BODIES, count), count) for count in (N, 65_536)}


def pools() -> Group:
    pool = sample_bodies(10 * N)
    seen = whole_steps(pool, N)
    for _ in range(10_000):  # ten episodes of each env
        seen()
    return {
        "a fixed pool": (whole_steps(pool[:N], N), N),
        "ten times the batch, bodies not yet seen": (whole_steps(pool, N), N),
        "ten times the batch, bodies seen before": (seen, N),
    }


def collectors() -> Group:
    steps = interfaces.BATCH_STEPS * N
    return {
        "step loop": (whole_steps(BODIES, N), N),
        "Collector": (interfaces.collected_steps(BODIES, N), steps),
        "Collector, lean": (interfaces.collected_steps(BODIES, N, **LEAN_COLLECTOR), steps),
    }


def views() -> Group:
    group = {
        "plain env": (whole_steps(BODIES, N), N),
        "per_leg": (interfaces.leg_steps(BODIES, N), N),
        "Gymnasium vector env": (interfaces.vector_steps(BODIES, N), N),
    }
    for steps, deltas in ((1, [0]), (8, [0]), (8, [-4, -2, 0]), (50, [0])):
        workload = interfaces.chunk_steps(BODIES, N, steps, deltas)
        group[f"chunked, {steps} steps, state at {deltas}"] = workload, steps * N
    return group


def tasks() -> Group:
    return {
        "default task": (whole_steps(BODIES, N), N),
        "with a reward term of one's own": (whole_steps(BODIES, N, **interfaces.OWN_REWARD), N),
        "sim2real preset": (whole_steps(BODIES, N, **preset_options("sim2real")), N),
    }


def compiled() -> Group:
    return {
        "the shipped policy and a step": (interfaces.policy_steps(BODIES, N), N),
        "the same in torch.compile": (interfaces.policy_steps(BODIES, N, compiled=True), N),
    }


GROUPS: dict[str, Callable[[], Group]] = {
    "4096": lambda: against_mujoco(N),
    "256": lambda: against_mujoco(256),
    **{group.__name__: group for group in (sizes, pools, collectors, views, tasks, compiled)},
    "single": lambda: {
        name: (interfaces.single_steps(name), 1) for name in ("Ant-v5", "ModBot-v0")
    },
}


def main(groups: tuple[str, ...] = tuple(GROUPS), seconds: float = 3.0) -> None:
    """Time each workload of each of `groups` for about `seconds`."""
    for name in groups:
        group = GROUPS[name]()
        times = seconds_per_call({key: x[0] for key, x in group.items()}, seconds, rounds=15)
        rates = {key: steps / times[key] for key, (_, steps) in group.items()}
        baseline = next(iter(rates.values()))
        for key, rate in rates.items():
            print(f"{key:<44}{rate:>12,.0f} steps/s {rate / baseline:6.2f}x")
        print(flush=True)


if __name__ == "__main__":
    tyro.cli(main)
