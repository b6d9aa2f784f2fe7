"""The entry point of rendering."""

from collections.abc import Sequence
from typing import Protocol

import mujoco
import numpy as np
from numpy.typing import NDArray

from ... import checks
from ..extras import require_extra
from ..poses import Poses, Qpos
from .opengl import OpenGLPainter
from .scene import CameraId, Colour, Scene, camera_index

ENGINES = ("opengl", "raycast")
MAX_IMAGE_SIDE = 4096  # pixels
MAX_BATCH_BYTES = 4 << 30


class Painter(Protocol):
    def paint(self, scene: Scene, out: NDArray[np.uint8]) -> None:
        """Fill `out` (H, W, 3), top row first."""

    def close(self) -> None: ...


def check_image_size(count: int, width: int, height: int) -> None:
    """Refuse `count` frames of this size if they pass a limit."""
    checks.integer("render width", width, 1, MAX_IMAGE_SIDE)
    checks.integer("render height", height, 1, MAX_IMAGE_SIDE)
    if (size := 3 * count * int(width) * int(height)) > MAX_BATCH_BYTES:
        raise ValueError(
            f"{count:,} frames of {width}x{height} take {size / 2**30:.1f} GiB, and the limit is "
            f"{MAX_BATCH_BYTES >> 30} GiB; render fewer envs or smaller frames"
        )


class Renderer:
    """Draws variants of `template`, which sets the scene's scale and the layout of `qpos`.

    Args:
        engine: "opengl", or "raycast" for mujoco-torch's ray caster, which needs no GL.
        background: RGB from 0 to 1, in place of the stage's sky.
    """

    def __init__(
        self, template: mujoco.MjModel, engine: str = "opengl", background: Colour | None = None
    ) -> None:
        checks.one_of("renderer", engine, ENGINES)
        self._template = template
        self._poses = Poses(template)
        self._scene = Scene(template, background)
        self._painter: Painter
        if engine == "raycast":
            require_extra("mujoco-torch")
            from .raycast import RayPainter  # mujoco-torch is optional, and slow to import

            self._painter = RayPainter(template)
        else:
            self._painter = OpenGLPainter()

    def render(
        self,
        models: Sequence[mujoco.MjModel],
        qpos: Qpos,
        width: int,
        height: int,
        camera: CameraId = "follow",
    ) -> NDArray[np.uint8]:
        """(n, height, width, 3): frame i shows `models[i]` at `qpos[i]`."""
        check_image_size(len(models), width, height)
        index = camera_index(self._template, camera)
        frames = np.empty((len(models), height, width, 3), np.uint8)
        for frame, (model, data) in zip(frames, self._poses.each(models, qpos), strict=True):
            self._scene.arrange(model, data, index, aspect=width / height)
            self._painter.paint(self._scene, frame)
        return frames

    def close(self) -> None:
        """Free the GL context."""
        self._painter.close()
