"""What the policy sees: named groups of named terms."""

from . import terms
from .config import ObservationGroupCfg, ObservationTermCfg, default_observations
from .layout import GroupLayout, TermLayout
from .manager import ObservationManager
from .noise import (
    ConstantNoiseCfg,
    GaussianNoiseCfg,
    NoiseCfg,
    NoiseModelWithAdditiveBiasCfg,
    UniformNoiseCfg,
)

__all__ = [
    "ConstantNoiseCfg",
    "GaussianNoiseCfg",
    "GroupLayout",
    "NoiseCfg",
    "NoiseModelWithAdditiveBiasCfg",
    "ObservationGroupCfg",
    "ObservationManager",
    "ObservationTermCfg",
    "TermLayout",
    "UniformNoiseCfg",
    "default_observations",
    "terms",
]
