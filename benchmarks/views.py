"""Each view's speed against the plain env, and one Gymnasium env against Gymnasium's own Ant.

python benchmarks/views.py
"""

import functools
import itertools
from collections.abc import Callable

import gymnasium
import torch
import tyro
from torchrl.envs import EnvBase

from torchrl_modbot import ModBotEnv, chunked, per_leg, sample_bodies
from torchrl_modbot.bench.workloads import (
    Workload,
    random_actions,
    seconds_per_call,
    stagger,
    whole_steps,
)


def view_steps(view: Callable[[EnvBase], EnvBase], env: ModBotEnv, steps: int = 1) -> Workload:
    """As `whole_steps`, with the same actions and resets, of which a call takes `steps`."""
    stagger(env)
    state, env = env.get_state(), view(env)
    current, single = env.reset(state=state), itertools.cycle(random_actions(len(state)))
    chunks = [torch.stack([next(single) for _ in range(steps)], 1) for _ in range(16)]
    actions = itertools.cycle([x.view(env.full_action_spec[env.action_key].shape) for x in chunks])

    def step() -> None:
        nonlocal current
        _, current = env.step_and_maybe_reset(current.set(env.action_key, next(actions)))

    return step


def vector_steps(num_envs: int, **options: object) -> Workload:
    env = gymnasium.make_vec("ModBot-v0", num_envs, **options)
    stagger(env.unwrapped.modbot)
    actions = itertools.cycle([x.numpy() for x in random_actions(num_envs)])
    return lambda: env.step(next(actions))


def single_steps(name: str) -> Workload:
    env = gymnasium.make(name)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = itertools.cycle([env.action_space.sample() for _ in range(64)])

    def step() -> None:
        _, _, terminated, truncated, _ = env.step(next(actions))
        if terminated or truncated:
            env.reset()

    return step


def main(num_envs: int = 4096, seconds: float = 3.0) -> None:
    options = {"bodies": sample_bodies(min(num_envs, 1000)), "num_envs": num_envs}
    workloads = {
        "plain env": whole_steps(**options),
        "per_leg": view_steps(per_leg, ModBotEnv(seed=0, **options)),
        "Gymnasium vector env": vector_steps(seed=0, **options),
    }
    lengths = {}
    for steps, deltas in ((1, [0]), (8, [0]), (8, [-4, -2, 0]), (50, [0])):
        name, env = f"chunked, {steps} steps, state at {deltas}", ModBotEnv(seed=0, **options)
        view = functools.partial(chunked, n_action_steps=steps, state_delta_indices=deltas)
        workloads[name], lengths[name] = view_steps(view, env, steps), steps
    times = seconds_per_call(workloads, seconds, rounds=15)
    for name, time in times.items():
        time /= lengths.get(name, 1)
        print(f"{name:<40}{num_envs / time:>12,.0f} steps/s {times['plain env'] / time:6.2f}x")

    times = seconds_per_call({x: single_steps(x) for x in ("Ant-v5", "ModBot-v0")}, seconds)
    for name, time in times.items():
        print(f"{name:<40}{1 / time:>12,.0f} steps/s {times['Ant-v5'] / time:6.2f}x")


if __name__ == "__main__":
    tyro.cli(main)
