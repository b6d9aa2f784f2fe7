"""The optional packages that backends, export, video and loggers need."""

import sys
from importlib.util import find_spec

EXTRAS = {
    "cuda": "numba_cuda",
    "mjx": "mujoco.mjx",
    "mjx-warp": "warp",
    "mujoco-torch": "mujoco_torch",
    "export": "onnxscript",
    "video": "imageio_ffmpeg",
    "tensorboard": "tensorboard",
    "wandb": "wandb",
}


def require_extra(extra: str) -> None:
    """Refuse, with the install command, if the package behind `extra` is missing."""
    if find_spec(EXTRAS[extra]) is None:
        raise ModuleNotFoundError(
            f"{EXTRAS[extra]} is not installed; in a clone of torchrl-modbot, run: "
            f'{sys.executable} -m pip install ".[{extra}]"'
        )
