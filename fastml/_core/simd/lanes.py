"""Making vectors, changing their element type, and reading their lanes."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .target import TILE_BYTES
from .vector import Lowering, VectorType, call_llvm, shuffle, splat


def _broadcast(value: Any, lanes: int, *others: Any) -> Lowering:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return splat(builder, args[0], lanes)

    dtype = types.unliteral(value)
    return VectorType(dtype, lanes)(dtype, *others), generate


@intrinsic(prefer_literal=True)
def broadcast(typing: Any, value: Any, lanes: Any) -> Lowering:
    """Return `value` in each of a constant number of lanes."""
    return _broadcast(value, lanes.literal_value, lanes)


@intrinsic
def broadcast_row(typing: Any, value: Any) -> Lowering:
    """Return `value` in each lane of a tile row."""
    return _broadcast(value, 8 * TILE_BYTES // value.bitwidth)


@intrinsic
def filled_like(typing: Any, vector: Any, value: Any) -> Lowering:
    """Return `value` in a vector of the type of `vector`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return splat(builder, args[1], vector.lanes)

    return vector(vector, vector.dtype), generate


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Lowering:
    """Return `vector` with its lanes cast to a NumPy scalar type, as C would."""
    source, target = vector.dtype, dtype.instance_type
    from_float, to_float = (isinstance(t, types.Float) for t in (source, target))
    if source == target:
        instruction = "bitcast"
    elif from_float != to_float:
        instruction = "fptosi" if from_float else "sitofp"
    elif target.bitwidth > source.bitwidth:
        instruction = "fpext" if to_float else "sext"
    else:
        instruction = "fptrunc" if to_float else "trunc"

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = context.get_value_type(signature.return_type)
        return getattr(builder, instruction)(args[0], result)

    return VectorType(target, vector.lanes)(vector, dtype), generate


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Lowering:
    """Return the bytes of `vector` as lanes of another NumPy scalar type."""
    target = dtype.instance_type
    lanes = vector.lanes * vector.dtype.bitwidth // target.bitwidth

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return VectorType(target, lanes)(vector, dtype), generate


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Lowering:
    """Return one lane of `vector`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return vector.dtype(vector, types.intp), generate


@intrinsic
def slide(typing: Any, vector: Any, last: Any) -> Lowering:
    """Return `vector` without its first lane, and with `last` appended."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        following = splat(builder, args[1], vector.lanes)
        return shuffle(builder, args[0], following, range(1, vector.lanes + 1))

    return vector(vector, vector.dtype), generate


def _reduction(vector: Any, name: str, flags: Any, *start: float) -> Lowering:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        operands = [*map(kind.element, start), args[0]]
        return call_llvm(builder, name, kind.element, operands, kind, fastmath=flags)

    return vector.dtype(vector), generate


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Lowering:
    """Return the sum of the lanes, in whichever fixed order is fastest."""
    if isinstance(vector.dtype, types.Integer):
        return _reduction(vector, "vector.reduce.add", [])
    return _reduction(vector, "vector.reduce.fadd", ["reassoc"], -0.0)


@intrinsic
def transpose(typing: Any, vectors: Any) -> Lowering:
    """Return the transpose of a square tuple of vectors."""
    size = vectors.count

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = list(cgutils.unpack_tuple(builder, args[0]))
        # Ever larger corners are swapped. Those of whole registers cost nothing.
        for side in (1 << level for level in range(size.bit_length() - 1)):
            low = [lane + (size - side) * bool(lane & side) for lane in range(size)]
            for k in (k for k in range(size) if not k & side):
                pair = parts[k], parts[k + side]
                parts[k] = shuffle(builder, *pair, low)
                parts[k + side] = shuffle(builder, *pair, [lane + side for lane in low])
        return context.make_tuple(builder, vectors, parts)

    return vectors(vectors), generate


@intrinsic
def lane_sums(typing: Any, vectors: Any) -> Lowering:
    """Return a vector of the `lane_sum` of each of four, for less work."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def pair_sums(a: Any, b: Any, n_lanes: int) -> Any:
            evens, odds = (shuffle(builder, a, b, range(k, n_lanes, 2)) for k in (0, 1))
            return builder.fadd(evens, odds)

        (a, b, c, d), both = cgutils.unpack_tuple(builder, args[0]), 2 * vectors.dtype.lanes
        left, right = pair_sums(a, b, both), pair_sums(c, d, both)
        sums = pair_sums(left, right, both) if both > 4 else shuffle(builder, left, right, range(4))
        while sums.type.count > 4:
            sums = pair_sums(sums, sums, sums.type.count)
        return sums

    return VectorType(vectors.dtype.dtype, 4)(vectors), generate


@intrinsic
def ordered_sum(typing: Any, vector: Any) -> Lowering:
    """Return the sum of float lanes, from first to last."""
    return _reduction(vector, "vector.reduce.fadd", [], -0.0)


@intrinsic
def lane_max(typing: Any, vector: Any) -> Lowering:
    """Return the largest of float lanes, none of which may be NaN."""
    return _reduction(vector, "vector.reduce.fmax", ["nnan"])


@intrinsic
def lane_min(typing: Any, vector: Any) -> Lowering:
    """Return the smallest of float lanes, none of which may be NaN."""
    return _reduction(vector, "vector.reduce.fmin", ["nnan"])


@intrinsic
def bits(typing: Any, mask: Any) -> Lowering:
    """Return an int64 whose bit i tells whether a comparison held in lane i."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = builder.bitcast(args[0], ir.IntType(mask.lanes))
        return builder.zext(packed, ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def low_bits(typing: Any, count: Any) -> Lowering:
    """Return an int64 with its lowest `count` bits set. `count` must be positive."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = args[0].type
        kept = call_llvm(builder, "smin", word, [args[0], word(64)])
        return builder.lshr(word(-1), builder.sub(word(64), kept))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(typing: Any, word: Any) -> Lowering:
    """Return the number of set bits in an int64, or in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, "ctpop", args[0].type, args, args[0].type)

    kind = types.int64 if isinstance(word, types.Integer) else word
    return kind(kind), generate


@intrinsic
def natural(typing: Any, index: Any) -> Lowering:
    """Return a non-negative index, marked so that no code is spent on wrapping it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.assume(builder.icmp_signed(">=", args[0], args[0].type(0)))
        return args[0]

    return types.intp(types.intp), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Lowering:
    """Return the position of the lowest set bit of a non-zero int64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate
