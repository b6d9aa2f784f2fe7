"""A Numba number type that is one SIMD register of float32, with an env in each lane."""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from .numbers import any_lane, full_like, nearest_integer, where


def _register_width() -> int:
    features = config.CPU_FEATURES if config.CPU_FEATURES is not None else get_host_cpu_features()
    enabled = features.split(",")
    return 16 if "+avx512f" in enabled else 8 if "+avx" in enabled else 4  # 4: NEON and SSE


WIDTH = _register_width()
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):
    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number) else None


class _LaneMask(types.Type):
    pass


lanes, _mask = _Lanes("lanes"), _LaneMask("lane_mask")


@register_model(_Lanes)
@register_model(_LaneMask)
class _Register(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: types.Type) -> None:
        element = ir.FloatType() if kind == lanes else ir.IntType(1)
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


@lower_cast(types.Number, _Lanes)
def _broadcast(context: Any, builder: Any, source: types.Type, target: types.Type, x: Any) -> Any:
    x, index = context.cast(builder, x, source, types.float32), ir.IntType(32)
    first = builder.insert_element(_VECTOR(ir.Undefined), x, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, WIDTH)(None))


def _define(function: Any, signature: Any, emit: Callable[..., Any]) -> None:
    """Compile `function` to `emit(builder, *args)`. Scalars beside lanes are broadcast."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, args: tuple[types.Type, ...], keywords: Any) -> Any:
            widened = tuple(lanes if isinstance(arg, types.Number) else arg for arg in args)
            is_simd = lanes in args or _mask in args
            return signature if is_simd and widened == signature.args else None

    lower_builtin(function, *signature.args)(lambda _, builder, __, args: emit(builder, *args))


def _instruction(name: str) -> Callable[..., Any]:
    # These flags let sums of products become chains of fused multiply-adds, and little more.
    return lambda builder, *args: getattr(builder, name)(*args, flags=("contract", "reassoc"))


def _intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind, symbol = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.{name}.v{WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [x])

    return emit


def _any(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), lanes(lanes, lanes), _instruction(f"f{_name}"))
    _define(getattr(operator, f"i{_name}"), lanes(lanes, lanes), _instruction(f"f{_name}"))
_define(operator.truediv, lanes(lanes, lanes), _instruction("fdiv"))
_define(operator.neg, lanes(lanes), _instruction("fneg"))
_define(operator.lt, _mask(lanes, lanes), lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define(operator.gt, _mask(lanes, lanes), lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.and_, _mask(_mask, _mask), lambda builder, a, b: builder.and_(a, b))
_define(abs, lanes(lanes), _intrinsic("fabs"))
_define(nearest_integer, lanes(lanes), _intrinsic("rint"))
_define(math.sqrt, lanes(lanes), _intrinsic("sqrt"))
_define(where, lanes(_mask, lanes, lanes), lambda builder, *args: builder.select(*args))
_define(full_like, lanes(lanes, lanes), lambda builder, like, value: value)
_define(any_lane, types.boolean(_mask), _any)
