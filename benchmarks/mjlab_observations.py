"""The observation manager against mjlab's: equal outputs, and the time of one step.

    pip install --no-deps mjlab==1.6.1 prettytable wcwidth
    python benchmarks/mjlab_observations.py

Both get the same seven ready-made tensors, so only the managers are timed.
"""

import importlib.util
import itertools
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from torchrl_modbot import observations as ours
from torchrl_modbot.bench.workloads import Workload, seconds_per_call
from torchrl_modbot.envs.episodes import Episodes
from torchrl_modbot.task.random import seed_keys

NUM_ENVS = 4096
SENSORS = {"gravity": 3, "gyro": 3, "joint_pos": 18, "joint_vel": 18}
WIDTHS = SENSORS | {"command": 3, "morphology": 30, "last_action": 18}


def import_mjlab() -> SimpleNamespace:
    """Its manager alone. The packages' `__init__` files would import a whole GPU simulator."""
    root = Path(importlib.util.find_spec("mjlab").origin).parent
    for name in ("mjlab", "mjlab.managers", "mjlab.entity", "mjlab.scene"):
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [str(root.joinpath(*name.split(".")[1:]))]
        package.Entity = package.Scene = object  # only annotations use them
    manager = importlib.import_module("mjlab.managers.observation_manager")
    return SimpleNamespace(**vars(importlib.import_module("mjlab.utils.noise")) | vars(manager))


def configure(api: Any, noise: str | None, min_lag: int, history: int) -> dict[str, Any]:
    """The same text builds both configurations."""
    noises = {
        None: None,
        "constant": api.ConstantNoiseCfg(bias=0.1),
        "uniform": api.UniformNoiseCfg(n_min=-0.1, n_max=0.1),
        "Gaussian": api.GaussianNoiseCfg(std=0.1),
    }
    faults = {"noise": noises[noise], "clip": (-2.0, 2.0), "scale": 0.25}
    faults |= {"delay_min_lag": min_lag, "delay_max_lag": 3}
    terms = {
        name: api.ObservationTermCfg(
            func=lambda env, name: env.values[name],
            params={"name": name},
            **(faults if name in SENSORS else {}),
        )
        for name in WIDTHS
    }
    return {"actor": api.ObservationGroupCfg(terms, enable_corruption=True, history_length=history)}


def scripted_env() -> tuple[SimpleNamespace, Workload]:
    """What the terms read, and a function that moves it on."""
    generator = torch.Generator().manual_seed(0)
    frames = itertools.cycle(
        [
            {k: torch.randn(NUM_ENVS, w, generator=generator) for k, w in WIDTHS.items()}
            for _ in range(7)
        ]
    )
    env = SimpleNamespace(num_envs=NUM_ENVS, device="cpu", values=next(frames))
    return env, lambda: setattr(env, "values", next(frames))


def our_steps(config: dict[str, Any], resets: torch.Tensor) -> Workload:
    """Each call is one step, after which the envs `resets` restart."""
    (env, move), keys = scripted_env(), seed_keys(0, NUM_ENVS)
    manager, memory = ours.ObservationManager(config, env, env.values["gyro"]), Episodes()
    memory.adopt(manager.start(env, keys, torch.arange(NUM_ENVS)))

    def step() -> torch.Tensor:
        move()
        manager.advance(env, memory)
        if len(resets):
            rows = SimpleNamespace(values={k: x[resets] for k, x in env.values.items()})
            memory.write(resets, manager.start(rows, keys[resets], resets))
        return manager.read(env, memory)["actor"]

    return step


def mjlab_steps(mjlab: Any, config: dict[str, Any], resets: torch.Tensor) -> Workload:
    env, move = scripted_env()
    manager = mjlab.ObservationManager(config, env)
    manager.compute(update_history=True)

    def step() -> torch.Tensor:
        move()
        if len(resets):
            manager.reset(resets)
        return manager.compute(update_history=True)["actor"]

    return step


def main() -> None:
    mjlab = import_mjlab()

    def both(resets: int, *settings: Any) -> dict[str, Workload]:
        env_ids = torch.arange(resets) * 1000
        return {
            "ours": our_steps(configure(ours, *settings), env_ids),
            "mjlab": mjlab_steps(mjlab, configure(mjlab, *settings), env_ids),
        }

    for resets, history in itertools.product((0, 4), (0, 5)):
        pair = both(resets, "constant", 3, history)
        assert all(torch.equal(pair["ours"](), pair["mjlab"]()) for _ in range(12))
    print("With constant noise and a fixed lag, the outputs are equal bit for bit.")

    print(f"{NUM_ENVS} envs, {torch.get_num_threads()} threads, lags of 0 to 3 steps")
    print("noise     history  resets  ours, us  mjlab, us  ratio")
    for noise, history, resets in itertools.product(("uniform", "Gaussian"), (3, 5), (0, 4)):
        own, peer = seconds_per_call(both(resets, noise, 0, history), seconds=0.75).values()
        times = f"{own * 1e6:9.0f} {peer * 1e6:10.0f}"
        print(f"{noise:9} {history:7} {resets:7} {times} {peer / own:5.1f}x")


if __name__ == "__main__":
    main()
