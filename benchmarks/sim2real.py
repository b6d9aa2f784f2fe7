"""Compares a sim2real run with a default one, on unseen bodies on C MuJoCo.

python benchmarks/sim2real.py DEFAULT_RUN SIM2REAL_RUN --plot footfalls.png
"""

from pathlib import Path

import matplotlib.pyplot as plt
import torch
import tyro

from torchrl_modbot import TEST_SET, ModBotEnv, load_policy, preset_options
from torchrl_modbot.body import held_out_bodies
from torchrl_modbot.evaluation.scores import score
from torchrl_modbot.policies.policy import Policy

SHOWN = ("quadruped", "pentapod", "hexapod")
COMMAND, SETTLING_STEPS, SHOWN_STEPS = (0.2, 0.0, 0.0), 50, 100


def print_scores(policies: dict[str, Policy], count: int, backend: str) -> None:
    bodies, faults = held_out_bodies(count), preset_options("sim2real")["randomisation"]
    print("policy    faults  velocity error  extra  yaw error  falls")
    for name, policy in policies.items():
        nominal = score(policy, bodies, backend=backend).summary()
        faulty = score(policy, bodies, backend=backend, randomisation=faults).summary()
        for label, row in ("none", nominal), ("all", faulty):
            error, extra = row["velocity_error"], row["velocity_error"] - nominal["velocity_error"]
            rest = f"{row['yaw_error']:10.3f} {row['falls']:6.1%}"
            print(f"{name:9} {label:7} {error:14.3f} {extra:6.3f} {rest}")


def foot_heights(policy: Policy) -> tuple[torch.Tensor, torch.Tensor]:
    """Times (steps,) in seconds, and heights (steps, bodies, 6) in metres."""
    env = ModBotEnv(
        backend="mujoco",
        num_envs=len(SHOWN),
        bodies=[TEST_SET[name] for name in SHOWN],
        observations=policy.observations,
        command=COMMAND,
        seed=0,
    )
    current, heights = env.reset(), []
    for _ in range(SETTLING_STEPS + SHOWN_STEPS):
        _, current = env.step_and_maybe_reset(policy(current))
        heights.append(env.robot.legs.foot_height)
    return torch.arange(SHOWN_STEPS) * env.dt, torch.stack(heights[SETTLING_STEPS:])


def plot_footfalls(policies: dict[str, Policy], path: Path) -> None:
    figure, grid = plt.subplots(
        len(SHOWN), len(policies), figsize=(10, 7), sharex=True, layout="constrained"
    )
    for column, (name, policy) in zip(grid.T, policies.items(), strict=True):
        times, heights = foot_heights(policy)
        for axes, body, feet in zip(column, SHOWN, heights.unbind(1), strict=True):
            slots = TEST_SET[body].slots
            for row, slot in enumerate(slots):
                down = feet[:, slot] < 0
                axes.barh(row - 0.1, times[1], 0.2, left=times[down], color="black")
                axes.fill_between(times + times[1] / 2, row, row + feet[:, slot] / 0.05, alpha=0.6)
            axes.set(title=f"{name}: {body}", yticks=range(len(slots)), yticklabels=slots)
            axes.set(ylabel="slot", ylim=(-0.3, len(slots)))
        column[-1].set_xlabel("time, s")
    figure.suptitle(f"At {COMMAND[0]} m/s. Black: on the floor. Colour: foot height, 5 cm a row")
    figure.savefig(path, dpi=80)


def main(
    default: Path,
    sim2real: Path,
    /,
    bodies: int = 512,
    backend: str = "mujoco",
    plot: Path | None = None,
) -> None:
    policies = {"default": load_policy(default), "sim2real": load_policy(sim2real)}
    print_scores(policies, bodies, backend)
    if plot:
        plot_footfalls(policies, plot)


if __name__ == "__main__":
    tyro.cli(main)
