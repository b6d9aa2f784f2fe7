"""Lets compiled code use the arithmetic operators that a NamedTuple class defines."""

import operator
from typing import Any, TypeVar

from numba.extending import overload

from .numbers import JIT_OPTIONS

Class = TypeVar("Class", bound=type)

_classes: set[type] = set()


def with_operators(cls: Class) -> Class:
    """Compile `a + b`, `a - b`, `a * b`, `a @ b` and `-a` to the methods of `a`'s class."""
    _classes.add(cls)
    return cls


def _forward(operation: Any, method: str) -> None:
    options = {"forceinline": True, **JIT_OPTIONS}

    @overload(operation, target="generic", strict=False, jit_options=options)
    def _(*args: Any) -> Any:
        cls = getattr(args[0], "instance_class", None)
        return vars(cls).get(method) if isinstance(cls, type) and cls in _classes else None


for _name in ("add", "sub", "mul", "matmul", "neg"):
    _forward(getattr(operator, _name), f"__{_name}__")
for _name in ("add", "sub", "mul"):
    _forward(getattr(operator, f"i{_name}"), f"__{_name}__")
