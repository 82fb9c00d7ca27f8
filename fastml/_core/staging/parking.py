"""Tuples of arrays as plain words, and stage bodies as C functions that read them back.

Every stage so gets one signature, whatever its model's type:
`function(words, rows, n_rows, scratch, out)`. An array is its address, or its offset in one of
the three buffers, and then its shape.
"""

import hashlib
import struct
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from ..jit import callback

CACHE_LINE = 64
_SIGNATURE = types.int64(
    types.CPointer(types.int64), types.intp, types.intp, types.intp, types.intp
)
_addresses: dict[Any, Callable[[], int]] = {}


def _fill(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder)
    strides = [address.type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(size, strides[0]))
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, shape, strides, strides[-1], None)
    return array._getvalue()


@intrinsic
def viewed(typing: Any, array: Any, shape: Any) -> Any:
    """Return a C-ordered array in another shape. `reshape` would call into Numba's runtime."""
    kind = array.copy(ndim=len(shape))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.ptrtoint(data, context.get_value_type(types.intp))
        return _fill(context, builder, kind, address, cgutils.unpack_tuple(builder, args[1]))

    return kind(array, types.UniTuple(types.intp, len(shape))), generate


class Parking:
    """The `words` of some values, and a `key` that tells their compiled types apart."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.key: list[Any] = []

    def add(self, value: Any, offset: int | None = None) -> Any:
        """Add a value whose arrays are where they lie, or from `offset` on. Return their end."""
        if isinstance(value, tuple):
            self.key.append((type(value), len(value)))
            for part in value:
                offset = self.add(part, offset)
        elif isinstance(value, np.ndarray):
            flags = value.flags
            if not (flags.c_contiguous and flags.aligned):
                raise ValueError("The arrays of a stage must be C-ordered.")
            self.key.append((value.dtype, value.ndim, flags.writeable))
            self.words += [value.ctypes.data if offset is None else offset, *value.shape]
            if offset is not None:
                offset += value.nbytes + -value.nbytes % CACHE_LINE
        else:
            self.key.append(type(value))
            is_float = isinstance(value, float)
            self.words += struct.unpack("q", struct.pack("d", value)) if is_float else [int(value)]
        return offset


class _Reader:
    """Emits the loads that turn words back into values."""

    def __init__(self, context: Any, builder: Any, words: Any) -> None:
        self._context, self._builder, self._words, self._count = context, builder, words, 0

    def _word(self) -> Any:
        self._count += 1
        return self._builder.load(cgutils.gep(self._builder, self._words, self._count - 1))

    def read(self, kind: Any, base: Any = None, n_rows: Any = None) -> Any:
        context, builder = self._context, self._builder
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [self.read(part, base) for part in kind])
        word = self._word()
        if kind == types.float64:
            return builder.bitcast(word, context.get_value_type(kind))
        if not isinstance(kind, types.Array):
            return context.cast(builder, word, types.int64, kind)
        first, *others = [self._word() for _ in range(kind.ndim)]
        address = builder.add(word, base) if base else word
        return _fill(context, builder, kind, address, [n_rows or first, *others])


def _entry(body: Callable[..., int], kinds: Any) -> Callable[[], int]:
    @intrinsic
    def unpark(typing: Any, words: Any, rows: Any, n_rows: Any, scratch: Any, out: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            reader, (_, rows, n_rows, scratch, out) = _Reader(context, builder, args[0]), args
            places = (None, None), (rows, n_rows), (scratch, None), (out, n_rows)
            parts = [reader.read(kind, *place) for kind, place in zip(kinds, places, strict=True)]
            return context.make_tuple(builder, kinds, parts)

        return kinds(words, rows, n_rows, scratch, out), generate

    def entry(words: Any, rows: int, n_rows: int, scratch: int, out: int) -> int:
        parts = unpark(words, rows, n_rows, scratch, out)
        return body(parts[0], parts[1], parts[2], parts[3])

    # The name is the key of the disk cache, and the compiled symbol.
    digest = hashlib.sha256(_spelt(kinds).encode()).hexdigest()[:16]
    entry.__module__, entry.__qualname__ = body.__module__, f"{body.__name__}_{digest}"
    return callback(_SIGNATURE)(entry)


def _spelt(kind: Any) -> str:
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    return f"{getattr(kind, 'instance_class', '')}({', '.join(map(_spelt, kind))})"


def address_of(body: Callable[..., int], parking: Parking, arguments: tuple[Any, ...]) -> int:
    """Return the C function of a body, for arguments that `parking` has been given."""
    if (key := (body, *parking.key)) not in _addresses:
        # Machine code must never be dropped, so of two threads the first wins.
        _addresses.setdefault(key, _entry(body, types.Tuple([*map(numba.typeof, arguments)])))
    return _addresses[key]()
