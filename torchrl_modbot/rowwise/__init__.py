"""Runs a torch function of independent rows as one native loop. docs/compile.md says why."""

from .function import Rowwise
from .tracer import is_tracing

__all__ = ["Rowwise", "is_tracing"]
