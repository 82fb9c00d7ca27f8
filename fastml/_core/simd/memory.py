"""Vector loads and stores along the last axis of a C-ordered array.

An index is an integer or a tuple of them. Under `NUMBA_BOUNDSCHECK=1` every access is
checked, and raises IndexError.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ..jit import inline
from .target import REGISTER_BYTES, SIDE, TILE_BYTES
from .vector import I32, Lowering, VectorType, call_llvm, shuffle, splat

# Side of the square of 32-bit words that `transpose_words` turns.
SQUARE = REGISTER_BYTES // 4


class _Place:
    """Emits accesses to `lanes` elements, starting from one element of an array."""

    def __init__(
        self, context: Any, builder: Any, kind: Any, value: Any, index: Any, lanes: int
    ) -> None:
        if kind.layout != "C" or kind.ndim != len(index):
            raise TypeError(f"Cannot address vectors in {kind} by {len(index)} indices")
        array = context.make_array(kind)(context, builder, value)
        self.context, self.builder, self.lanes = context, builder, lanes
        self.index, self.shape = index, cgutils.unpack_tuple(builder, array.shape)
        self.vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
        first = cgutils.get_item_pointer(context, builder, kind, array, index)
        self.pointer = builder.bitcast(first, self.vector.as_pointer())

    def check(self, count: int) -> None:
        if self.context.enable_boundscheck:
            last = self.builder.add(self.index[-1], self.index[-1].type(count - 1))
            limits = zip([*self.index, last], [*self.shape, self.shape[-1]], strict=True)
            for position, size in limits:
                cgutils.do_boundscheck(self.context, self.builder, position, size)

    def load(self) -> Any:
        self.check(self.lanes)
        return self.builder.load(self.pointer, align=1)

    def store(self, vector: Any) -> None:
        self.check(self.lanes)
        self.builder.store(vector, self.pointer, align=1)

    def _whole_or_part(self) -> tuple[Any, Any]:
        """Return an if-else on whether all lanes are in the row, and those that are."""
        builder = self.builder
        self.check(1)
        left = builder.sub(self.shape[-1], self.index[-1])
        is_whole = builder.icmp_signed(">=", left, left.type(self.lanes))
        numbers = ir.Constant(ir.VectorType(I32, self.lanes), list(range(self.lanes)))
        limit = splat(builder, builder.trunc(left, I32), self.lanes)
        # A branch, since only some processors have masked accesses.
        return builder.if_else(is_whole), builder.icmp_signed("<", numbers, limit)

    def load_within(self) -> Any:
        builder = self.builder
        result = cgutils.alloca_once(builder, self.vector)
        branches, mask = self._whole_or_part()
        with branches as (whole, part):
            with whole:
                builder.store(self.load(), result)
            with part:
                args = [self.pointer, I32(1), mask, self.vector(None)]
                loaded = call_llvm(builder, "masked.load", self.vector, args)
                builder.store(loaded, result)
        return builder.load(result)

    def store_within(self, vector: Any) -> None:
        branches, mask = self._whole_or_part()
        with branches as (whole, part):
            with whole:
                self.store(vector)
            with part:
                args = [vector, self.pointer, I32(1), mask]
                call_llvm(self.builder, "masked.store", ir.VoidType(), args, self.vector)


def _positions(context: Any, builder: Any, kind: Any, index: Any) -> list[Any]:
    if not isinstance(kind, types.BaseTuple):
        return [context.cast(builder, index, kind, types.intp)]
    parts = zip(cgutils.unpack_tuple(builder, index), kind, strict=True)
    return [context.cast(builder, part, own, types.intp) for part, own in parts]


def _place(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> _Place:
    index = _positions(context, builder, signature.args[1], args[1])
    return _Place(context, builder, signature.args[0], args[0], index, lanes)


def _loader(access: Any, lanes: int, array: Any, *others: Any) -> Lowering:
    def generate(*call: Any) -> Any:
        return access(_place(*call, lanes))  # type: ignore[call-arg]

    return VectorType(array.dtype, lanes)(array, *others), generate


def _storer(access: Any, array: Any, index: Any, vector: Any) -> Lowering:
    is_narrowed = (array.dtype, vector.dtype) == (types.float32, types.float64)
    if not array.mutable or not (is_narrowed or array.dtype == vector.dtype):
        raise TypeError(f"Cannot store {vector} in {array}")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = _place(context, builder, signature, args, vector.lanes)
        access(place, builder.fptrunc(args[2], place.vector) if is_narrowed else args[2])

    return types.void(array, index, vector), generate


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Lowering:
    """Load a constant number of lanes."""
    return _loader(_Place.load, lanes.literal_value, array, index, lanes)


@intrinsic(prefer_literal=True)
def load_within(typing: Any, array: Any, index: Any, lanes: Any) -> Lowering:
    """Like `load`, with zeros in the lanes past the end of the row."""
    return _loader(_Place.load_within, lanes.literal_value, array, index, lanes)


@intrinsic
def load_row(typing: Any, array: Any, index: Any) -> Lowering:
    """Load as many lanes as a tile row holds."""
    return _loader(_Place.load, 8 * TILE_BYTES // array.dtype.bitwidth, array, index)


@intrinsic
def load_register(typing: Any, array: Any, index: Any) -> Lowering:
    """Load as many lanes as one register holds."""
    return _loader(_Place.load, 8 * REGISTER_BYTES // array.dtype.bitwidth, array, index)


@intrinsic
def load_like(typing: Any, array: Any, index: Any, vector: Any) -> Lowering:
    """Load as many lanes as `vector` has."""
    return _loader(_Place.load, vector.lanes, array, index, vector)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Lowering:
    """Store every lane. float64 lanes are rounded to fit a float32 array."""
    return _storer(_Place.store, array, index, vector)


@intrinsic
def store_within(typing: Any, array: Any, index: Any, vector: Any) -> Lowering:
    """Like `store`, without the lanes past the end of the row."""
    return _storer(_Place.store_within, array, index, vector)


@inline
def store_lines(array: Any, corner: tuple[int, int], vectors: Any) -> None:
    """Store SIDE vectors, one below the other."""
    i, j = corner
    store(array, (i, j), vectors[0])
    store(array, (i + 1, j), vectors[1])
    store(array, (i + 2, j), vectors[2])
    store(array, (i + 3, j), vectors[3])
    if SIDE == 8:
        # Counted from the end, since Numba types this branch for four vectors too.
        store(array, (i + 4, j), vectors[-4])
        store(array, (i + 5, j), vectors[-3])
        store(array, (i + 6, j), vectors[-2])
        store(array, (i + 7, j), vectors[-1])


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Lowering:
    """Start loading the cache line of an element, which need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _place(context, builder, signature, args, 1).pointer
        for_reading, to_keep, as_data = I32(0), I32(3), I32(1)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        operands = [address, for_reading, to_keep, as_data]
        call_llvm(builder, "prefetch", ir.VoidType(), operands, address.type)

    return types.void(array, index), generate


@intrinsic
def transpose_words(
    typing: Any, source: Any, picks: Any, first: Any, corner: Any, target: Any
) -> Lowering:
    """Copy a square of rows `picks[first:]`, turned, to `corner = (column, lane)`.

    Rows of `source` are read whole, SQUARE words at a time, so one that is shorter
    runs on into the next: `source` needs SQUARE words to spare after any picked row.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        column, lane = _positions(context, builder, corner, args[3])
        steps = [column.type(step) for step in range(SQUARE)]
        rows = []
        for step in steps:
            pick = _Place(context, builder, picks, args[1], [builder.add(args[2], step)], 1)
            row = builder.extract_element(pick.load(), I32(0))
            place = _Place(context, builder, source, args[0], [row, column], SQUARE)
            place.check(1)
            rows.append(builder.load(place.pointer, align=1))
        half = SQUARE // 2
        zipped = [side + i for i in range(SQUARE) for side in (0, SQUARE)]
        for _ in range(half.bit_length()):
            rows = [
                shuffle(builder, rows[i], rows[i + half], order)
                for i in range(half)
                for order in (zipped[:SQUARE], zipped[SQUARE:])
            ]
        for step, turned in zip(steps, rows, strict=True):
            index = [builder.add(column, step), lane]
            _Place(context, builder, target, args[4], index, SQUARE).store(turned)

    return types.void(source, picks, types.intp, corner, target), generate
