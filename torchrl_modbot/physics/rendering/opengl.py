"""MuJoCo's OpenGL renderer, on a context that needs no display."""

import copy
import os
import sys
import weakref
from ctypes.util import find_library
from importlib import import_module
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from .scene import Scene

_MAX_SHADOW_SIZE = 2048  # MuJoCo's default of 4096 is slow without a GPU
_HELP = (
    "rendering needs OpenGL without a display. On Debian or Ubuntu, run: "
    "apt install libegl1 libegl-mesa0 libgl1-mesa-dri. "
    "Or install libosmesa6 and set MUJOCO_GL=osmesa."
)


class OpenGLPainter:
    """Holds one GL context, and on it the assets of the last model drawn."""

    def __init__(self) -> None:
        self._gl = _open_context()
        self._loaded: mujoco.MjModel | None = None
        self._resources = mujoco.MjrContext()
        # In this order even without `close`: resources are freed in whichever context is current.
        self._finalizer = weakref.finalize(self, _free, self._gl, self._resources)

    def paint(self, scene: Scene, out: NDArray[np.uint8]) -> None:
        from OpenGL import GL  # only after `_open_context`, as the import picks a platform

        height, width, _ = out.shape
        area = mujoco.MjrRect(0, 0, width, height)
        with self._gl.as_current():
            if self._loaded is None or not _same_assets(self._loaded, scene.assets):
                self._load(scene.assets)
            if (self._resources.offWidth, self._resources.offHeight) != (width, height):
                mujoco.mjr_resizeOffscreen(width, height, self._resources)
            GL.glFogf(GL.GL_FOG_START, scene.fog[0])  # MuJoCo sets these only when it loads
            GL.glFogf(GL.GL_FOG_END, scene.fog[1])
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._resources)
            mujoco.mjr_render(area, scene.view, self._resources)
            mujoco.mjr_readPixels(out, None, area, self._resources)
        out[:] = out[::-1]

    def close(self) -> None:
        self._finalizer()

    def _load(self, model: mujoco.MjModel) -> None:
        self._finalizer.detach()
        self._resources.free()
        self._loaded, model = model, copy.copy(model)
        model.vis.quality.shadowsize = min(model.vis.quality.shadowsize, _MAX_SHADOW_SIZE)
        self._resources = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._finalizer = weakref.finalize(self, _free, self._gl, self._resources)


def _open_context() -> Any:
    """MuJoCo's choice if the user made one or this is not Linux, else EGL, else OSMesa."""
    try:
        if sys.platform != "linux" or os.environ.get("MUJOCO_GL"):
            return mujoco.GLContext(1, 1)
        # PyOpenGL binds to one platform for good, so a second cannot be tried after the first.
        platform = os.environ.get("PYOPENGL_PLATFORM") or (
            "egl" if find_library("EGL") else "osmesa"
        )
        return import_module(f"mujoco.{platform}").GLContext(1, 1)
    except Exception as error:  # each missing library fails in its own way
        raise OSError(_HELP) from error


def _free(gl: Any, resources: mujoco.MjrContext) -> None:
    with gl.as_current():
        resources.free()
    gl.free()


def _same_assets(a: mujoco.MjModel, b: mujoco.MjModel) -> bool:
    return a is b or all(map(np.array_equal, _assets(a), _assets(b)))


def _assets(model: mujoco.MjModel) -> list[NDArray[Any]]:
    """What `MjrContext` copies from a model, and so what two models must share to use one."""
    names = "tex_data", "mesh_vert", "mesh_face", "hfield_data", "hfield_size", "skin_vert"
    planes = model.geom_size[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE]
    return [planes, *(getattr(model, name) for name in names)]
