"""What the policy sees: named groups of named terms."""

from . import terms
from .config import ObservationGroupCfg, ObservationTermCfg, default_observations
from .layout import GroupLayout, TermLayout
from .manager import ObservationManager

__all__ = [
    "GroupLayout",
    "ObservationGroupCfg",
    "ObservationManager",
    "ObservationTermCfg",
    "TermLayout",
    "default_observations",
    "terms",
]
