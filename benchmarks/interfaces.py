"""Each way to drive an env, as a workload that takes one step. `ratios` and `sweep` time them."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import torch
from torchrl.collectors import Collector
from torchrl.envs import EnvBase

from torchrl_modbot import BodySpec, ModBotEnv, chunked, load_policy, per_leg
from torchrl_modbot.adapters import parallel_env
from torchrl_modbot.bench.workloads import Workload, random_actions, stagger, staggered_env
from torchrl_modbot.task import RewardTerm

Bodies = Sequence[BodySpec]
BATCH_STEPS = 24  # of a collector's batch or a rollout

OWN_REWARD = {"rewards": {"tall": RewardTerm(lambda robot: robot.height, 0.1)}}


def _view_steps(view: Callable[[EnvBase], EnvBase], env: ModBotEnv, steps: int = 1) -> Workload:
    """As `whole_steps`, with the same actions and resets, of which a call takes `steps`."""
    state, env = env.get_state(), view(env)
    current, single = env.reset(state=state), itertools.cycle(random_actions(len(state)))
    distinct = 16 // math.gcd(16, steps)
    chunks = [torch.stack([next(single) for _ in range(steps)], 1) for _ in range(distinct)]
    actions = itertools.cycle([x.view(env.full_action_spec[env.action_key].shape) for x in chunks])

    def step() -> None:
        nonlocal current
        _, current = env.step_and_maybe_reset(current.set(env.action_key, next(actions)))

    return step


def leg_steps(bodies: Bodies, num_envs: int) -> Workload:
    return _view_steps(per_leg, staggered_env(bodies, num_envs))


def chunk_steps(
    bodies: Bodies, num_envs: int, steps: int, deltas: Sequence[int] = (0,)
) -> Workload:
    """A call takes `steps` steps."""
    view = functools.partial(chunked, n_action_steps=steps, state_delta_indices=deltas)
    return _view_steps(view, staggered_env(bodies, num_envs), steps)


def _replaying(num_envs: int) -> Callable[[Any], Any]:
    """A policy that costs nothing, and gives the physics the same work as `whole_steps`."""
    actions = itertools.cycle(random_actions(num_envs))
    return lambda current: current.set("action", next(actions))


def collected_steps(bodies: Bodies, num_envs: int, **options: Any) -> Workload:
    """A call takes BATCH_STEPS steps."""
    env = staggered_env(bodies, num_envs)
    state = env.get_state()
    collector = Collector(
        env,
        _replaying(num_envs),
        frames_per_batch=BATCH_STEPS * num_envs,
        trust_policy=True,
        auto_register_policy_transforms=False,
        **options,
    )
    collector.reset(state=state)
    return iter(collector).__next__


def rollout_steps(bodies: Bodies, num_envs: int) -> Workload:
    """A call takes a reset and BATCH_STEPS steps."""
    env, policy = staggered_env(bodies, num_envs), _replaying(num_envs)
    return lambda: env.rollout(BATCH_STEPS, policy, break_when_any_done=False, trust_policy=True)


def policy_steps(bodies: Bodies, num_envs: int, compiled: bool = False) -> Workload:
    """The shipped policy and a step, inside `torch.compile` or not."""
    env, policy = staggered_env(bodies, num_envs), load_policy()
    current = env.reset(state=env.get_state())

    def act(current: Any) -> Any:
        return env.step_and_maybe_reset(policy(current))[1]

    advance = torch.compile(act, fullgraph=True) if compiled else act

    @torch.no_grad()
    def step() -> None:
        nonlocal current
        current = advance(current)

    return step


def vector_steps(bodies: Bodies, num_envs: int) -> Workload:
    env = gymnasium.make_vec("ModBot-v0", num_envs, bodies=bodies, seed=0)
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


def zoo_steps() -> Workload:
    env = parallel_env(body="hexapod")
    env.reset(seed=0)
    legs = [x.view(6, 3).numpy() for x in random_actions(1)]
    actions = itertools.cycle([dict(zip(env.agents, x, strict=True)) for x in legs])

    def step() -> None:
        env.step(next(actions))
        if not env.agents:
            env.reset()

    return step
