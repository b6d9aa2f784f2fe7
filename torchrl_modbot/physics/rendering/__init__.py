"""Pictures of MuJoCo models: models and qpos in, frames out. Knows no env and no backend."""

from .renderer import ENGINES, Renderer, check_image_size
from .scene import CameraId, Colour, camera_index

__all__ = ["ENGINES", "CameraId", "Colour", "Renderer", "camera_index", "check_image_size"]
