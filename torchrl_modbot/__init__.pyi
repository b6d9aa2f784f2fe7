from .body import TEST_SET as TEST_SET
from .body import BodyRanges as BodyRanges
from .body import BodySpec as BodySpec
from .body import LegSpec as LegSpec
from .body import sample_bodies as sample_bodies
from .envs.modbot import ModBotEnv as ModBotEnv
from .envs.mujoco import MujocoEnv as MujocoEnv
