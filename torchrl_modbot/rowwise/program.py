"""One row's arithmetic as LLVM instructions, and the loop that runs them over a batch."""

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import llvmlite.binding as llvm
import torch
from numba.core import config

MAX_INSTRUCTIONS = 20_000  # beyond this, compiling takes longer than it is likely to save

_TYPES = {torch.float32: "float", torch.float64: "double", torch.int64: "i64", torch.bool: "i1"}
_ORDERS = ("lt", "le", "gt", "ge")
# By torch's names. No fast-math flags: a row's result must not depend on how LLVM vectorises it.
_ON_FLOATS = {
    **{name: f"f{name} {{t}} {{0}}, {{1}}" for name in ("add", "sub", "mul", "div")},
    **{name: f"fcmp o{name} {{t}} {{0}}, {{1}}" for name in (*_ORDERS, "eq")},
    **{
        name: f"call {{t}} @llvm.{name}({{t}} {{0}})"
        for name in ("exp", "log", "sqrt", "sin", "cos")
    },
    "abs": "call {t} @llvm.fabs({t} {0})",
    "neg": "fneg {t} {0}",
}
_ON_INTEGERS = {
    **{name: f"{name} {{t}} {{0}}, {{1}}" for name in ("add", "sub", "mul")},
    **{name: f"icmp s{name} {{t}} {{0}}, {{1}}" for name in _ORDERS},
    **{f"bitwise_{name}": f"{name} {{t}} {{0}}, {{1}}" for name in ("and", "or", "xor")},
    "eq": "icmp eq {t} {0}, {1}",
    "bitwise_not": "xor {t} {0}, -1",
    "__rshift__": "ashr {t} {0}, {1}",
    "fmod": "srem {t} {0}, {1}",
}
COMPARISONS = {*_ORDERS, "eq"}
PRIMITIVES = {*_ON_FLOATS, *_ON_INTEGERS}

_LOOP = """
define void @run(ptr noalias %table, i64 %first, i64 %stop, ptr noalias %ids) {{
start:
  %everyone = icmp eq ptr %ids, null
  br label %check
check:
  %i = phi i64 [%first, %start], [%next, %body]
  %more = icmp slt i64 %i, %stop
  br i1 %more, label %choose, label %end
choose:
  br i1 %everyone, label %body, label %look_up
look_up:
  %place = getelementptr i64, ptr %ids, i64 %i
  %id = load i64, ptr %place
  br label %body
body:
  %row = phi i64 [%i, %choose], [%id, %look_up]
  {body}
  %next = add i64 %i, 1
  br label %check
end:
  ret void
}}
"""

Loop = Callable[[int, int, int, int], None]
"""Takes the address of the arrays' addresses, a start, a stop, and that of row numbers or 0."""


class Untraceable(Exception):
    """The function does something that a `Program` cannot."""


class Value(NamedTuple):
    text: str | float  # a register's name, or a literal
    dtype: torch.dtype


class Program:
    """Values are referred to by number. Value 0 is zero, so padding with 0 pads with zeros."""

    def __init__(self) -> None:
        self._values = [Value(False, torch.bool)]
        self._lines: list[str] = []
        self._known: dict[str, int] = {}  # so that no instruction is written twice
        self._arrays = 0

    def __len__(self) -> int:
        return len(self._lines)

    def literal(self, number: float, dtype: torch.dtype) -> int:
        self._values.append(Value(number, dtype))
        return len(self._values) - 1

    def apply(self, name: str, dtype: torch.dtype, *operands: int) -> int:
        """One of the PRIMITIVES, on operands that are first converted to `dtype`."""
        template = (_ON_FLOATS if dtype.is_floating_point else _ON_INTEGERS).get(name)
        if template is None or (dtype == torch.bool and name != "mul" and "bitwise" not in name):
            raise Untraceable(f"{name} on {dtype}")
        text = template.format(*(self._text(x, dtype) for x in operands), t=_type(dtype))
        return self._emit(text, torch.bool if name in COMPARISONS else dtype)

    def where(self, dtype: torch.dtype, condition: int, yes: int, no: int) -> int:
        choices = ", ".join(f"{_type(dtype)} {self._text(x, dtype)}" for x in (yes, no))
        return self._emit(f"select i1 {self._text(condition, torch.bool)}, {choices}", dtype)

    def convert(self, dtype: torch.dtype, value: int) -> int:
        text, own = self._values[value]
        if own == dtype:
            return value
        if not isinstance(text, str):
            return self.literal(text, dtype)
        if dtype == torch.bool:
            return self.apply("bitwise_not", dtype, self.apply("eq", own, value, 0))
        if own.is_floating_point:
            how = {torch.float32: "fptrunc", torch.float64: "fpext"}.get(dtype, "fptosi")
        elif own == torch.bool:
            how = "uitofp" if dtype.is_floating_point else "zext"
        else:
            how = "sitofp"
        return self._emit(f"{how} {_type(own)} {text} to {_type(dtype)}", dtype)

    def load(self, width: int, dtype: torch.dtype) -> list[int]:
        """The row of the next array in the table."""
        stored, places = self._places(width, dtype)
        values = [self._emit(f"load {stored}, ptr {place}", dtype) for place in places]
        if dtype == torch.bool:
            return [self._emit(f"icmp ne i8 {self._values[x].text}, 0", dtype) for x in values]
        return values

    def store(self, values: Sequence[int], dtype: torch.dtype) -> None:
        """Write the row of the next array. Stores come last, so an array may also be an input."""
        texts = [self._text(value, dtype) for value in values]
        if dtype == torch.bool:
            texts = [self._register(f"zext i1 {text} to i8") for text in texts]
        stored, places = self._places(len(values), dtype)
        self._lines += [
            f"store {stored} {x}, ptr {at}" for x, at in zip(texts, places, strict=True)
        ]

    def compile(self) -> Loop:
        return _compile(_LOOP.format(body="\n  ".join(self._lines)))

    def _places(self, width: int, dtype: torch.dtype) -> tuple[str, list[str]]:
        stored = "i8" if dtype == torch.bool else _type(dtype)
        entry = self._register(f"getelementptr ptr, ptr %table, i64 {self._arrays}")
        array = self._register(f"load ptr, ptr {entry}")
        row = self._register(f"getelementptr [{width} x {stored}], ptr {array}, i64 %row")
        self._arrays += 1
        return stored, [
            self._register(f"getelementptr {stored}, ptr {row}, i64 {i}") for i in range(width)
        ]

    def _text(self, value: int, dtype: torch.dtype) -> str:
        text = self._values[self.convert(dtype, value)].text
        if isinstance(text, str):
            return text
        if not dtype.is_floating_point:
            return str(int(bool(text) if dtype == torch.bool else text))
        rounded = ctypes.c_float(text).value if dtype == torch.float32 else text
        return "0x" + struct.pack(">d", rounded).hex()

    def _emit(self, instruction: str, dtype: torch.dtype) -> int:
        if instruction not in self._known:
            self._values.append(Value(self._register(instruction), dtype))
            self._known[instruction] = len(self._values) - 1
        return self._known[instruction]

    def _register(self, instruction: str) -> str:
        if len(self._lines) > MAX_INSTRUCTIONS:
            raise Untraceable(f"more than {MAX_INSTRUCTIONS:,} instructions")
        self._lines.append(f"%v{len(self._lines)} = {instruction}")
        return f"%v{len(self._lines) - 1}"


def _type(dtype: torch.dtype) -> str:
    if dtype not in _TYPES:
        raise Untraceable(str(dtype))
    return _TYPES[dtype]


@functools.lru_cache(256)
def _compile(text: str) -> Loop:
    """For the CPU that Numba compiles for. A row is vectorised along its own numbers."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=config.CPU_NAME or llvm.get_host_cpu_name(),
        features=config.CPU_FEATURES or llvm.get_host_cpu_features().flatten(),
        jit=True,
    )
    # In the global context: the collector could free one of our own before its engine, and crash.
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.slp_vectorization, tuning.loop_vectorization, tuning.loop_unrolling = True, False, False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, machine)
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
    loop = signature(engine.get_function_address("run"))
    loop.engine = engine  # type: ignore[attr-defined]  # it owns the machine code
    return loop
