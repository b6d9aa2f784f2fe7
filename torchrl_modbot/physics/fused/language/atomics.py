"""The one atomic operation that the CPU's threads need. Numba has them only for CUDA."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def take_ticket(typing_context: Any, counter: Any) -> Any:
    """Add one to `counter[0]`, an int64, and return its old value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit
