"""The MLP against the per-leg network, with and without mirror augmentation, and a blind MLP.

    python benchmarks/networks.py --out runs/networks

Each is scored on unseen bodies after equal steps, and after the processor time that the default
needs for those steps. One run gives both, since a run can be extended exactly.
"""

import time
from dataclasses import replace
from pathlib import Path

import torch
import tyro

from torchrl_modbot import TrainConfig, train
from torchrl_modbot.body import held_out_bodies
from torchrl_modbot.evaluation.scores import score
from torchrl_modbot.policies.config import NetworkConfig

DEFAULT = TrainConfig(eval_bodies=0)
LEGS, PLAIN = NetworkConfig("legs", width=64), replace(DEFAULT.ppo, mirror=False)
CANDIDATES = {
    "mlp, mirror": DEFAULT,
    "mlp": replace(DEFAULT, ppo=PLAIN),
    "legs, mirror": replace(DEFAULT, network=LEGS),
    "legs": replace(DEFAULT, network=LEGS, ppo=PLAIN),
    "mlp, mirror, blind": replace(DEFAULT, blind=True),
}
STAGES = 10


def main(out: Path, steps: int = 5_000_000, seed: int = 0) -> None:
    torch.set_num_threads(1)
    unseen, budget = held_out_bodies(128), None
    for name, config in CANDIDATES.items():
        folder, seconds, stages = out / f"{name.replace(', ', '-')}-{seed}", 0.0, []
        for stage in range(1, STAGES + 1):
            longer = replace(config, seed=seed, steps=steps * stage // STAGES)
            start = time.process_time()
            policy = train(folder, longer, resume=stage > 1, show_progress=False).policy
            seconds += time.process_time() - start
            stages.append((seconds, policy))
        budget = budget or seconds
        _, in_time = min(stages, key=lambda stage: abs(stage[0] - budget))
        errors = [
            "{velocity_error:.3f} m/s, {yaw_error:.3f} rad/s".format(**score(x, unseen).summary())
            for x in (policy, in_time)
        ]
        print(
            f"{name}: {seconds:.0f} s; equal steps {errors[0]}; equal time {errors[1]}", flush=True
        )


if __name__ == "__main__":
    tyro.cli(main)
