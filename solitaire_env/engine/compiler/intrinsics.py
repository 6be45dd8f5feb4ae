"""Processor instructions that Numba does not expose, written in portable LLVM IR.

Kernels represent small sets as the bits of an integer. These functions build and read such bit sets without
branches.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from . import inline

BLOCK = 64
"""How many elements `equal_bits` compares."""
CACHE_LINE = 64

_BYTE = ir.IntType(8)
_INT = ir.IntType(32)
_WORD = ir.IntType(64)
_PIECE = 96  # in bytes; LLVM turns a `memcpy` of 128 or more into a loop on a GPU
_CHECK_BOUNDS = bool(numba.config.BOUNDSCHECK)


def _instruction(define: Callable[..., Any]) -> Callable[..., int]:
    return cast(Callable[..., int], intrinsic(prefer_literal=True)(define))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _load(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _broadcast(builder: Any, number: Any, vector: Any) -> Any:
    if isinstance(vector.element, ir.IntType):
        number = builder.trunc(number, vector.element)
    first = builder.insert_element(vector(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.count)(None))


@_instruction
def unsigned(_: Any, index: Any) -> Any:
    """Cast a non-negative index to unsigned, so that Numba omits its check for negative indices."""
    return types.uint64(types.uint64), lambda context, builder, signature, values: values[0]


@_instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of the lowest set bit, or 64 if there is none."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@_instruction
def highest_bit(_: Any, bits: Any) -> Any:
    """The index of the highest set bit. There must be one."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.sub(_WORD(63), builder.ctlz(values[0], cgutils.true_bit))

    return types.int64(types.int64), generate


@_instruction
def count_bits(_: Any, bits: Any) -> Any:
    """The number of set bits."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@_instruction
def bytes_within(_: Any, array: Any, low: Any, span: Any) -> Any:
    """Bit n tells whether `low` ≤ byte n < `low` + `span`, for the first eight bytes of an array."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = ir.VectorType(_BYTE, 8)
        block = _load(builder, _address(context, builder, array, values[0], _INT(0)), vector)
        above = builder.sub(block, _broadcast(builder, values[1], vector))
        within = builder.icmp_unsigned("<", above, _broadcast(builder, values[2], vector))
        return builder.zext(builder.bitcast(within, _BYTE), _WORD)

    return types.int64(array, types.int64, types.int64), generate


def _eight_bits(context: Any, builder: Any, array_types: Any, arrays: Any) -> Any:
    """A vector of 1 << (n mod 64), for each of the first eight numbers n of the sum of some byte arrays."""
    vector, words = ir.VectorType(_BYTE, 8), ir.VectorType(_WORD, 8)
    total = vector(None)
    for array_type, array in zip(array_types, arrays, strict=True):
        total = builder.add(
            total, _load(builder, _address(context, builder, array_type, array, _INT(0)), vector)
        )
    return builder.shl(words([1] * 8), builder.zext(builder.and_(total, vector([63] * 8)), words))


def _bits_in_set(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    bits = _eight_bits(context, builder, signature.args[1:], values[1:])
    found = builder.and_(bits, _broadcast(builder, values[0], bits.type))
    return builder.zext(builder.bitcast(builder.icmp_unsigned("!=", found, bits.type(None)), _BYTE), _WORD)


@_instruction
def bytes_in_set(_: Any, members: Any, array: Any) -> Any:
    """Bit n tells whether byte n, modulo 64, is in a set, for the first eight bytes of an array."""
    return types.int64(types.int64, array), _bits_in_set


@_instruction
def sums_in_set(_: Any, members: Any, first: Any, second: Any) -> Any:
    """`bytes_in_set` for the sum of two arrays."""
    return types.int64(types.int64, first, second), _bits_in_set


@_instruction
def set_of_bytes(_: Any, array: Any) -> Any:
    """The set of the first eight bytes of an array, modulo 64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = _eight_bits(context, builder, signature.args, values)
        kind = ir.FunctionType(_WORD, [bits.type])
        union = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.or.v8i64")
        return builder.call(union, [bits])

    return types.int64(array), generate


@_instruction
def _equal_bits(_: Any, array: Any, start: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.IntType(array.dtype.bitwidth), BLOCK)
        block = _load(builder, _address(context, builder, array, values[0], values[1]), vector)
        return builder.bitcast(
            builder.icmp_unsigned("==", block, _broadcast(builder, values[2], vector)), _WORD
        )

    return types.int64(array, types.int64, types.int64), generate


@_instruction
def _memmove(_: Any, origin: Any, start: Any, target: Any, at: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _address(context, builder, origin, values[0], values[1])
        cgutils.raw_memmove(
            builder, _address(context, builder, target, values[2], values[3]), first, values[4], 1
        )
        return context.get_dummy_value()

    return types.none(origin, types.int64, target, types.int64, types.int64), generate


@_instruction
def fill_bytes(_: Any, array: Any, byte: Any) -> Any:
    """Set every byte of a contiguous array. This compiles much faster than Numba's `array.fill`."""
    if array.layout != "C":
        return None  # Numba then reports a typing error.

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        fields = context.make_array(array)(context, builder, values[0])
        cgutils.memset(builder, fields.data, builder.mul(fields.nitems, fields.itemsize), values[1])
        return context.get_dummy_value()

    return types.none(array, types.int8), generate


def _call_on_records(builder: Any, name: str, record: Any, addresses: Any, *others: Any) -> None:
    """Call `memcpy` or `memset` for a whole record, one piece at a time.

    On a GPU, only a short piece of known alignment is moved in words. A long one is moved byte by byte.
    """
    starts = [builder.bitcast(address, _BYTE.as_pointer()) for address in addresses]
    function = builder.module.declare_intrinsic(name, [*(start.type for start in starts), _WORD])
    for offset in range(0, record.size, _PIECE):
        pieces = [builder.gep(start, [_WORD(offset)]) for start in starts]
        size = _WORD(min(_PIECE, record.size - offset))
        attributes = dict.fromkeys(range(len(pieces)), ())
        call = builder.call(function, [*pieces, *others, size, cgutils.false_bit], arg_attrs=attributes)
        for index in attributes:
            call.arg_attributes[index].align = record.dtype.alignment


@intrinsic  # type: ignore[untyped-decorator]
def local_record(_: Any, dtype: Any) -> Any:
    """A record with undefined contents, which lives until the calling function returns.

    On a GPU, the threads' records are interleaved. That is slow for a large array whose indices differ
    between the threads, so such an array belongs in an observation's scratch record.
    """

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(context.get_data_type(dtype.dtype))
            memory.align = 16
        return memory

    return dtype.dtype(dtype), generate


@_instruction
def copy_record(_: Any, source: Any, target: Any) -> Any:
    """Copy a record into another of the same type."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        _call_on_records(builder, "llvm.memcpy", source, reversed(values))
        return context.get_dummy_value()

    return types.none(source, source), generate


@_instruction
def clear_record(_: Any, record: Any) -> Any:
    """Set every byte of a record to zero."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        _call_on_records(builder, "llvm.memset", record, values, _BYTE(0))
        return context.get_dummy_value()

    return types.none(record), generate


@_instruction
def _add_multiple(_: Any, sums: Any, factor: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), sums.nitems)
        address = _address(context, builder, sums, values[0], _INT(0))
        terms = _load(builder, _address(context, builder, array, values[2], values[3]), vector)
        products = builder.fmul(_broadcast(builder, values[1], vector), terms)
        total = builder.fadd(_load(builder, address, vector), products)
        builder.store(total, builder.bitcast(address, vector.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(sums, types.float32, array, types.int64), generate


@_instruction
def prefetch(_: Any, record: Any, size: Any) -> Any:
    """Start loading a record's first `size` bytes, a constant, into the processor's cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = builder.bitcast(values[0], _BYTE.as_pointer())
        signature = ir.FunctionType(ir.VoidType(), [start.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for offset in range(0, size.literal_value, CACHE_LINE):
            builder.call(function, [builder.gep(start, [_INT(offset)]), _INT(1), _INT(3), _INT(1)])
        return context.get_dummy_value()

    return types.none(record, size), generate


@inline
def _check_range(size: int, start: int, count: int) -> None:
    """Check bounds if `NUMBA_BOUNDSCHECK` is set. Numba's own checks do not cover the instructions above."""
    if _CHECK_BOUNDS and (start < 0 or count < 0 or start + count > size):
        raise IndexError("a range is out of bounds")


@inline
def equal_bits(array: NDArray[Any], start: int, number: Any) -> int:
    """Bit n tells whether element `start` + n of a contiguous array of integers is `number`."""
    _check_range(len(array), start, BLOCK)
    return _equal_bits(array, start, number)


@inline
def copy_bytes(origin: NDArray[Any], start: int, target: NDArray[Any], at: int, count: int) -> None:
    """`target[at:][:count] = origin[start:][:count]` for contiguous arrays of bytes, which may overlap."""
    _check_range(len(origin), start, count)
    _check_range(len(target), at, count)
    _memmove(origin, start, target, at, count)


@inline
def add_multiple(sums: NDArray[Any], factor: Any, array: NDArray[Any], start: int) -> None:
    """`sums += factor * array[start:][:len(sums)]` for float32 arrays. `sums` is a record's field."""
    _check_range(len(array), start, len(sums))
    _add_multiple(sums, factor, array, start)
