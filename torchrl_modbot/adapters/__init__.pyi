from .gym_env import GymEnv as GymEnv
from .gym_env import GymVectorEnv as GymVectorEnv
from .zoo import parallel_env as parallel_env
