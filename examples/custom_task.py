"""Your own task on your own model: cart-poles, with a pole of another length in each env.

python examples/custom_task.py [--backend mjx]
"""

from pathlib import Path

import mujoco
import numpy as np
import torch
import tyro
from tensordict import TensorDictBase
from torch import Tensor

from torchrl_modbot import MujocoEnv


class CartPole(MujocoEnv):
    """qpos is the cart's position (m) and the pole's angle from upright (rad)."""

    XML_PATH = Path(__file__).with_name("cartpole.xml")
    FRAME_SKIP = 2
    RESET_NOISE_SCALE = 0.05

    def _compute_reward(
        self, state: TensorDictBase, action: Tensor, next_state: TensorDictBase
    ) -> Tensor:
        return next_state["qpos"][:, 1].cos() - 0.01 * action[:, 0] ** 2

    def _compute_done(self, state: TensorDictBase, next_state: TensorDictBase) -> Tensor:
        return next_state["qpos"][:, 1].abs() > 0.4


def with_pole(length: float) -> mujoco.MjModel:
    """Edit the spec and compile it, so that inertias follow the new shape."""
    spec = mujoco.MjSpec.from_file(str(CartPole.XML_PATH))
    spec.geom("pole").fromto[5] = spec.site("tip").pos[2] = length
    return spec.compile()


def balance(data: TensorDictBase) -> TensorDictBase:
    """A linear controller. The default observation is qpos, then qvel."""
    gains = torch.tensor([0.1, 2.0, 0.15, 0.4])
    return data.set("action", (data["observation"] @ gains).clamp(-1, 1)[:, None])


def main(backend: str = "mujoco", num_envs: int = 16, steps: int = 200) -> None:
    models = [with_pole(length) for length in np.linspace(0.4, 1.0, num_envs)]
    env = CartPole(models=models, backend=backend, num_envs=num_envs, seed=0)
    for name, policy in (("random", None), ("linear", balance)):
        rollout = env.rollout(steps, policy, break_when_any_done=False)
        print(f"{name} policy: {rollout['next', 'terminated'].sum()} falls")
    heights = env.site_positions(["tip"])[:, 0, 2]
    print(f"the tips are from {heights.min():.2f} to {heights.max():.2f} m high")
    env.close()


if __name__ == "__main__":
    tyro.cli(main)
