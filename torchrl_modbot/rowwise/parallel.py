"""Shares a loop's rows among Numba's threads, which the physics has just woken."""

import functools
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from ..jit import cached_njit


@intrinsic
def _call(typing_context: Any, address: Any, table: Any, start: Any, stop: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = ir.IntType(64)
        loop = builder.inttoptr(args[0], ir.FunctionType(ir.VoidType(), [word] * 4).as_pointer())
        builder.call(loop, [*args[1:], word(0)])

    return numba.void(*[numba.int64] * 4), emit


@functools.partial(cached_njit, parallel=True)
def run_on_threads(address: int, table: int, count: int, threads: int) -> None:
    """Run the `Loop` at `address` on every row."""
    for thread in numba.prange(threads):
        share = numba.int64(thread)
        _call(address, table, count * share // threads, count * (share + 1) // threads)
