"""mujoco-torch's ray caster, on the same scene as OpenGL."""

import math
from types import SimpleNamespace
from typing import Any

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..vmapped.mujoco_torch_fixes import mujoco_torch
from .scene import Scene

MAX_PIXELS = 1 << 20  # it holds every pair of a ray and a shape in memory
_PLANE, _CAPSULE, _CYLINDER, _BOX = (  # the box is the last of the primitive shapes
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{x}")) for x in ("PLANE", "CAPSULE", "CYLINDER", "BOX")
)


class RayPainter:
    """Casts a ray for each pixel, on the CPU. It draws no shadows and only the stage's texture.

    The ray caster gets the few fields that it reads in place of a whole model, which would take
    longer to convert than to draw, for every body.
    """

    def __init__(self, template: mujoco.MjModel) -> None:
        if template.nmesh or template.nhfield or template.nflex or template.nskin:
            raise ValueError(
                'renderer="raycast" draws only primitive shapes; pass renderer="opengl"'
            )

    def paint(self, scene: Scene, out: NDArray[np.uint8]) -> None:
        height, width, _ = out.shape
        if width * height > MAX_PIXELS:
            raise ValueError(f'renderer="raycast" draws at most {MAX_PIXELS:,} pixels a frame')
        fields = SimpleNamespace(**_shapes(scene), **_lights(scene.view), **_camera(scene.view))
        tables = mujoco_torch.precompute_render_data(fields) | _floor_texture(scene.stage)
        sky = tuple(scene.stage.vis.rgba.fog[:3].tolist())
        fog = (sky, *scene.fog) if scene.assets is scene.stage else None
        rgb, _, _ = mujoco_torch.render(
            fields, fields, 0, width, height, tables, background=sky, fog=fog
        )
        out[:] = (255 * rgb).round().numpy()

    def close(self) -> None:
        pass


def _shapes(scene: Scene) -> dict[str, Any]:
    geoms = [geom for geom in scene.view.geoms[: scene.view.ngeom] if geom.type <= _BOX]
    kinds, size = np.array([geom.type for geom in geoms]), _column(geoms, "size")
    is_long = torch.from_numpy(np.isin(kinds, (_CAPSULE, _CYLINDER)))
    size[is_long, 1] = size[is_long, 2]  # a scene has (radius, radius, half-length)
    is_floor = (kinds == _PLANE) & (scene.assets is scene.stage)
    return {
        "geom_type": kinds,
        "geom_size": size,
        "geom_xpos": _column(geoms, "pos"),
        "geom_xmat": _column(geoms, "mat").view(-1, 3, 3),
        "geom_rgba": _column(geoms, "rgba"),
        "geom_matid": torch.from_numpy(np.where(is_floor, 0, -1)),
        "mat_rgba": torch.ones(1, 4, dtype=torch.float64),
        "ntex": 0,
    }


def _lights(view: mujoco.MjvScene) -> dict[str, Any]:
    lights = view.lights[: view.nlight]
    same = ("ambient", "diffuse", "specular", "attenuation", "type")
    return {f"light_{name}": _column(lights, name) for name in same} | {
        "nlight": len(lights),
        "light_xpos": _column(lights, "pos"),
        "light_xdir": _column(lights, "dir"),
        "light_cutoff": [180] * len(lights),  # or it takes directional lights for spots
    }


def _camera(view: mujoco.MjvScene) -> dict[str, Any]:
    position, forward, up = (_column(view.camera, x).mean(0) for x in ("pos", "forward", "up"))
    eye = view.camera[0]
    return {
        "cam_xpos": [position],
        "cam_xmat": [torch.stack([torch.linalg.cross(forward, up), up, -forward], dim=1)],
        "cam_fovy": [2 * math.degrees(math.atan(eye.frustum_top / eye.frustum_near))],
    }


def _floor_texture(stage: mujoco.MjModel) -> dict[str, Any]:
    """The ray caster stretches a texture once over a plane, so the tiles are laid out here."""
    tiles = stage.texture("tiles").data[::16, ::16]
    texture = np.tile(tiles, (*stage.mat_texrepeat[0].astype(int), 1)) / 255
    sizes = {"tex_height": torch.tensor(len(texture)), "tex_width": torch.tensor(len(texture))}
    return {"textures": [torch.from_numpy(texture)], "mat_texid_2d": torch.tensor([0]), **sizes}


def _column(items: Any, name: str) -> Tensor:
    return torch.from_numpy(np.array([getattr(item, name) for item in items], np.float64))
