"""The locomotion task, written once in torch. Nothing here knows a backend."""

from .commands import CommandRanges
from .rewards import DEFAULT_REWARDS, RewardTerm
from .state import RobotState

__all__ = ["DEFAULT_REWARDS", "CommandRanges", "RewardTerm", "RobotState"]
