"""TorchRL's own tasks on our backends. They take `MujocoEnv`'s keywords."""

from torchrl import envs

from .mujoco import StockTask


class AntEnv(envs.AntEnv, StockTask):
    """A quadruped that runs along x."""


class HopperEnv(envs.HopperEnv, StockTask):
    """One leg that hops along x."""


class HumanoidEnv(envs.HumanoidEnv, StockTask):
    """A humanoid that runs along x."""


class SatelliteEnv(envs.SatelliteEnv, StockTask):
    """A satellite that turns to a target attitude with `num_cmgs` (4 or 6) gyroscopes."""


class Walker2dEnv(envs.Walker2dEnv, StockTask):
    """A planar biped that walks along x."""
