"""Stateful terms and noise models, whose state the env keeps for them.

Such an object has `reset(*inputs)`, which returns the state (n, ...) of the n envs that start an
episode, and `__call__(*inputs, state)`, which returns the value and the next state. It stores
nothing itself, so partial resets, held envs and snapshots need no help from it.
"""

from collections.abc import Callable, MutableMapping
from typing import Any

from torch import Tensor

Memory = MutableMapping[str, Tensor]
"""Named tensors with a row for each env. Entries are replaced, and never written into."""


def call(func: Callable[..., Any], memory: Memory, key: str, *inputs: Any, **params: Any) -> Any:
    """Call `func`. If it is stateful, its state is `memory[key]`, or fresh where there is none."""
    if not hasattr(func, "reset"):
        return func(*inputs, **params)
    state = memory[key] if key in memory else func.reset(*inputs)
    value, next_state = func(*inputs, state, **params)
    # A term may well return one of the robot's tensors, and entries must share no memory.
    memory[key] = state if next_state is state and key in memory else next_state.clone()
    return value
