"""Two memory operations that Numba lacks on the CPU."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def take_ticket(typing_context: Any, counter: Any) -> Any:
    """Add one to `counter[0]`, an int64, and return its old value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to bring `array.flat[index]` into the L2 cache, without waiting. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(start, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, level_2, data = map(cgutils.int32_t, (0, 2, 1))
        builder.call(function, [address, read, level_2, data])

    return types.void(array, types.intp), emit
