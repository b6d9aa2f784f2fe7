"""An env's renderer and its last frames."""

from collections.abc import Callable
from typing import Any

import mujoco
import torch
from torch import Tensor

from .. import checks
from ..physics.rendering import ENGINES, Colour, Renderer


class Pixels:
    """Opens a renderer at the first frame, so an env that draws nothing needs no GL."""

    def __init__(self, template: mujoco.MjModel, engine: str, background: Colour | None) -> None:
        checks.one_of("renderer", engine, ENGINES)
        self._settings = template, engine, background
        self._renderer: Renderer | None = None
        self._last: tuple[Tensor, Tensor] | None = None  # frames, and the step of each or -1

    def __reduce__(self) -> tuple[Any, ...]:
        return Pixels, self._settings  # a copy opens its own renderer

    @property
    def renderer(self) -> Renderer:
        self._renderer = self._renderer or Renderer(*self._settings)
        return self._renderer

    def observe(self, render: Callable[[Any], Tensor], steps: Tensor, every: int) -> Tensor:
        """Each env's frame. `render(env_ids)` is asked only for envs that have reset or are due."""
        if self._last is None:
            with torch.inference_mode(False):  # or they could be written only in that mode
                self._last = render(None), steps.clone()
        frames, drawn_at = self._last
        due = (drawn_at < 0) | ((drawn_at != steps) & (steps % every == 0))
        frames[due], drawn_at[due] = render(due), steps[due]
        return frames.clone()

    def forget(self, env_ids: Tensor | slice) -> None:
        """These envs' frames are of another episode."""
        if self._last is not None:
            self._last[1][env_ids] = -1

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
        self._renderer = None
