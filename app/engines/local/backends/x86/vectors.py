"""Vector arithmetic for Numba's intrinsics, for loops that its own vectoriser cannot be left.

Nothing here computes. Each operation writes LLVM instructions, while a kernel is being compiled.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .jit import FEATURES

_FEATURES = FEATURES.split(",")
LANES = 16 if "+avx512bw" in _FEATURES else 8
MULTIPLIES = {32: True, 16: "+avx512bf16" in _FEATURES, 8: "+avx512vnni" in _FEATURES}
"""Whether the processor can multiply words that are full of values of so many bits."""

_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _Bf16(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"


_PAIRS, _BYTES = ir.VectorType(_Bf16(), 2 * LANES), ir.VectorType(ir.IntType(8), 4 * LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
_PMADDUBSW, _PMADDWD = {
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}[LANES]


@dataclass(frozen=True, slots=True)
class Vector:
    builder: Any
    value: Any

    @classmethod
    def full(cls, builder: Any, number: Any) -> "Vector":
        """`number` is a constant, or a float32 that the kernel has."""
        if isinstance(number, int | float):
            return cls(builder, _FLOATS([float(number)] * LANES))
        first = builder.insert_element(_FLOATS(None), number, cgutils.int32_t(0))
        return cls(builder, builder.shuffle_vector(first, first, _WORDS(None)))

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._with(self.builder.fadd, other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._with(self.builder.fsub, other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._with(self.builder.fmul, other)

    def at_least(self, other: "Vector | float") -> "Vector":
        """A NaN of its own stays."""
        own, least = self.value, self._of(other)
        below = self.builder.fcmp_ordered("<", own, least)
        return Vector(self.builder, self.builder.select(below, least, own))

    def exp(self) -> "Vector":
        """Within 3 parts in a million, from −44 to 0. Below that it is as good as 0."""
        exponent = self.at_least(-44) * 1.4426950408889634
        # Adding this rounds to a whole number, and leaves its exponent field in the low bits.
        rounding = 1.5 * 2**23 + 127
        whole = exponent + rounding
        y = (exponent - (whole - rounding)) * 0.6931471805599453
        series = ((((y * (1 / 120) + 1 / 24) * y + 1 / 6) * y + 1 / 2) * y + 1) * y + 1
        return series * self._from_bits(self.builder.shl(whole._bits(), _WORDS([23] * LANES)))

    def paired(self, second: "Vector") -> "Vector":
        """Words that hold this and `second`, each rounded to bf16."""
        builder = self.builder
        low, high = (builder.add(v._bits(), _WORDS([0x8000] * LANES)) for v in (self, second))
        low = builder.lshr(low, _WORDS([16] * LANES))
        return self._from_bits(builder.or_(low, builder.and_(high, _WORDS([-1 << 16] * LANES))))

    def plus_products(self, a: "Vector", b: "Vector", bits: int) -> "Vector":
        """Of each lane's values of so many bits. Bytes are unsigned in `a`, signed in `b`, and
        their sums are integers."""
        if bits == 32:
            return self + a * b
        name, sums, values = {
            16: ("llvm.x86.avx512bf16.dpbf16ps.512", _FLOATS, _PAIRS),
            8: ("llvm.x86.avx512.vpdpbusd.512", _WORDS, _BYTES),
        }[bits]
        operands = map(self.builder.bitcast, (self.value, a.value, b.value), (sums, values, values))
        return self._from_bits(_call(self.builder, name, sums, *operands))

    def add_pair_products(self, unsigned: "Vector", signed: "Vector") -> "Vector":
        """Add the products of two adjacent bytes to each 16-bit lane, modulo 2¹⁶."""
        builder = self.builder
        operands = (builder.bitcast(operand.value, _BYTES) for operand in (unsigned, signed))
        products = _call(builder, _PMADDUBSW, _SHORTS, *operands)
        return self._from_bits(builder.add(builder.bitcast(self.value, _SHORTS), products))

    def add_widened(self, shorts: "Vector") -> "Vector":
        """Add the two signed 16-bit lanes of each word of `shorts` to this vector's int32."""
        builder, ones = self.builder, _SHORTS([1] * 2 * LANES)
        sums = _call(builder, _PMADDWD, _WORDS, builder.bitcast(shorts.value, _SHORTS), ones)
        return self._from_bits(builder.add(self._bits(), sums))

    def whole_plus(self, other: "Vector") -> "Vector":
        """The sum of two vectors of integers, as floats."""
        total = self.builder.add(self._bits(), other._bits())
        return Vector(self.builder, self.builder.sitofp(total, _FLOATS))

    def _with(self, operation: Callable[..., Any], other: "Vector | float") -> "Vector":
        # Without a flag of its own it would get the kernel's, and `exp`'s rounding would cancel.
        return Vector(self.builder, operation(self.value, self._of(other), flags=["contract"]))

    def _of(self, other: "Vector | float") -> Any:
        return (other if isinstance(other, Vector) else Vector.full(self.builder, other)).value

    def _bits(self) -> Any:
        return self.builder.bitcast(self.value, _WORDS)

    def _from_bits(self, bits: Any) -> "Vector":
        return Vector(self.builder, self.builder.bitcast(bits, _FLOATS))


@dataclass(frozen=True, slots=True)
class Place:
    """A vector in memory, or a variable that ends up in a register."""

    builder: Any
    pointer: Any

    @classmethod
    def variable(cls, builder: Any, initial: float) -> "Place":
        place = cls(builder, cgutils.alloca_once(builder, _FLOATS))
        place.set(Vector.full(builder, initial))
        return place

    def get(self) -> Vector:
        return Vector(self.builder, self.builder.load(self.pointer, align=4))

    def first(self) -> Vector:
        """The first word here, in every lane."""
        word = self.builder.bitcast(self.pointer, ir.FloatType().as_pointer())
        return Vector.full(self.builder, self.builder.load(word))

    def set(self, vector: Vector) -> None:
        self.builder.store(vector.value, self.pointer, align=4)


class Matrix:
    """A kernel's two-dimensional array of 32-bit words, whose rows have no gaps, or its transpose.

    No index is checked.
    """

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        array = context.make_array(array_type)(context, builder, value)
        self._builder, self._data = builder, builder.bitcast(array.data, cgutils.voidptr_t)
        self._strides = cgutils.unpack_tuple(builder, array.strides)
        self._strides[0 if array_type.layout == "F" else 1] = cgutils.intp_t(4)
        self.rows, self.columns = cgutils.unpack_tuple(builder, array.shape)

    @classmethod
    def each(cls, context: Any, builder: Any, tuple_type: Any, arrays: Any) -> list["Matrix"]:
        values = cgutils.unpack_tuple(builder, arrays)
        return [cls(context, builder, *both) for both in zip(tuple_type, values, strict=True)]

    def nearest_row(self, row: Any) -> Any:
        last = self._builder.sub(self.rows, row.type(1))
        return self._builder.select(self._builder.icmp_signed("<", row, last), row, last)

    def prefetch(self, byte: Any) -> None:
        """Into the second cache. It may lie beyond the array."""
        reading_data_to_keep = map(cgutils.int32_t, (0, 2, 1))
        pointer = self._builder.gep(self._data, [byte])
        _call(self._builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *reading_data_to_keep)

    def at(self, row: Any, column: Any, down: int = 0, across: int = 0) -> Place:
        """The kernel's own row and column, plus constants."""
        builder, pointer = self._builder, self._data
        for index, more, stride in zip((row, column), (down, across), self._strides, strict=True):
            index = builder.add(index or cgutils.intp_t(0), cgutils.intp_t(more))
            pointer = builder.gep(pointer, [builder.mul(index, stride)])
        return Place(builder, builder.bitcast(pointer, _FLOATS.as_pointer()))


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


@contextmanager
def loop(builder: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """The index of `for index in range(0, stop, step)`. Unrolled, it would run out of registers."""
    with cgutils.for_range_slice(builder, stop.type(0), stop, stop.type(step)) as (index, _):
        yield index
        last = builder.block
    module = builder.module
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = hints, module.add_metadata(["llvm.loop.unroll.disable"])
    last.terminator.set_metadata("llvm.loop", hints)
