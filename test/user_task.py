"""A user's task and model, for the tests of `MujocoEnv`."""

import mujoco
import torch

from torchrl_modbot import MujocoEnv

XML = """
<mujoco>
  <option timestep="0.01"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <body name="arm" pos="0 0 0.5">
      <joint name="swing" axis="0 1 0" damping="0.05" ref="{ref}"/>
      <geom name="rod" type="capsule" size="0.02" fromto="0 0 0 {length} 0 0"/>
      <site name="tip" pos="{length} 0 0"/>
    </body>
  </worldbody>
  <actuator><general joint="swing" dyntype="filter" dynprm="0.05"/></actuator>
</mujoco>
"""


def xml(length=0.3, ref=0):
    return XML.format(length=length, ref=ref)


def model(length=0.3, ref=0):
    return mujoco.MjModel.from_xml_string(xml(length, ref))


class Reach(MujocoEnv):
    """Swings to a random goal. It keeps state of its own, and draws at every step."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.goal = torch.zeros(self.num_envs, 1)

    def _compute_reward(self, state, action, next_state):
        self.goal = self.goal + 0.01 * self._draw()
        return -((next_state["qpos"] - self.goal) ** 2) - 0.1 * action**2

    def _compute_done(self, state, next_state):
        return next_state["qpos"][:, 0].abs() > 3

    def _on_reset_all(self, tensordict=None):
        self.goal = self._draw()

    def _on_reset_mask(self, mask, tensordict=None):
        self.goal = torch.where(mask[:, None], self._draw(), self.goal)

    def _index_extra_state(self, index):
        return {"goal": self.goal[index].clone()}

    def _load_indexed_extra_state(self, state):
        self.goal = state["goal"]

    def _set_indexed_extra_state(self, index, source):
        self.goal[index] = source.goal

    def _draw(self):
        return torch.rand(self.num_envs, 1, generator=self.rng)


def run(env, actions, current=None):
    """The outputs (N, T) of `actions` (T, N, nu), with resets where episodes end."""
    current, outputs = env.reset() if current is None else current, []
    for action in actions:
        stepped, current = env.step_and_maybe_reset(current.set("action", action))
        outputs.append(stepped["next"])
    return torch.stack(outputs, dim=1)


def random_actions(env, steps):
    generator = torch.Generator().manual_seed(0)
    return 2 * torch.rand(steps, *env.action_spec.shape, generator=generator) - 1
