"""One locomotion policy for thousands of modular legged robots, on TorchRL."""

import gymnasium
import lazy_loader

# Names load on first use (see __init__.pyi), so `modbot --help` needs neither torch nor MuJoCo.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "ModBot-v0",
    entry_point=f"{__name__}.adapters:GymEnv",
    vector_entry_point=f"{__name__}.adapters:GymVectorEnv",
    max_episode_steps=1000,
)
