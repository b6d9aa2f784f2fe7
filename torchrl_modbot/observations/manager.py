"""Turns the robots' state into observations."""

import torch
from torch import Tensor

from ..task.state import RobotState
from .config import Observations, ObservationTermCfg
from .layout import GroupLayout, TermLayout, source_name


class ObservationManager:
    """Computes each group. `example` fixes the shapes, dtype and device."""

    def __init__(self, config: Observations, example: RobotState) -> None:
        self._groups = {
            name: [_Term(key, cfg, example) for key, cfg in group.terms.items() if cfg is not None]
            for name, group in config.items()
            if group is not None
        }

    def layout(self, group: str = "observation") -> GroupLayout:
        return GroupLayout(tuple(term.layout for term in self._groups[group]))

    def read(self, robot: RobotState) -> dict[str, Tensor]:
        """Each group as a new (N, size) tensor. Reading changes nothing."""
        return {
            name: torch.cat([term(robot) for term in terms], dim=-1)
            for name, terms in self._groups.items()
        }


class _Term:
    def __init__(self, name: str, cfg: ObservationTermCfg, example: RobotState) -> None:
        self._cfg = cfg
        value = cfg.func(example, **cfg.params)
        self._scale = None if cfg.scale is None else value.new_tensor(cfg.scale)
        self.layout = TermLayout(
            name,
            source_name(cfg.func),
            width=value.shape[-1],
            per_slot=getattr(cfg.func, "per_slot", False),
            clip=None if cfg.clip is None else list(cfg.clip),
            scale=None
            if cfg.scale is None
            else torch.tensor(cfg.scale, dtype=torch.float64).tolist(),
        )

    def __call__(self, robot: RobotState) -> Tensor:
        value = self._cfg.func(robot, **self._cfg.params)
        if self._cfg.clip is not None:
            value = value.clamp(*self._cfg.clip)
        return value if self._scale is None else value * self._scale
