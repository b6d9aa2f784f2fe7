"""Step a batch of different robots, branch from a snapshot, and take a picture.

python examples/quick_start.py [--backend mujoco] [--picture robots.png]
"""

from pathlib import Path

import torch
import tyro
from PIL import Image

from torchrl_modbot import ModBotEnv, sample_bodies


def main(
    backend: str = "fused", num_envs: int = 64, steps: int = 100, picture: Path | None = None
) -> None:
    env = ModBotEnv(backend=backend, num_envs=num_envs, bodies=sample_bodies(1000, seed=0), seed=0)

    # With no policy, actions are random. Envs whose episodes end start again on another body.
    rollout = env.rollout(steps, break_when_any_done=False)
    print(f"observations: {tuple(rollout['observation'].shape)}")
    print(f"reward per step: {rollout['next', 'reward'].mean():.2f}")

    # A snapshot holds all that the future depends on.
    snapshot, action = env.get_state(), env.action_spec.rand()
    first, second = (
        env.step(env.reset(state=snapshot).set("action", action))["next", "observation"]
        for _ in range(2)
    )
    print(f"the same step twice gives the same result: {torch.equal(first, second)}")

    if picture is not None:
        frames = env.render(slice(4), width=320, height=240)  # (4, 240, 320, 3)
        Image.fromarray(torch.cat(frames.unbind(), dim=1).numpy()).save(picture)
    env.close()


if __name__ == "__main__":
    tyro.cli(main)
