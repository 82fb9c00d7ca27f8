"""A network as kernels see it: all weights in one array, with a row for each input of a layer.

A layer's last row is its bias, for an input that is always 1. Rows are padded with zeros to
whole registers. Buffers with a row for each sample, or for each unit, are laid out alike.
"""

import functools
import operator
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from .._core import simd
from .._core.jit import inline
from .._core.memory import aligned_zeros, frozen, require_memory

FUNCTIONS = "identity", "logistic", "tanh", "relu", "softmax", "exp"
IDENTITY, LOGISTIC, TANH, RELU, SOFTMAX, EXP = range(len(FUNCTIONS))
# Those that a hidden layer may have.
ACTIVATIONS = FUNCTIONS[:SOFTMAX]
# Rows are padded alike on every machine, to whole registers of either type.
_PADDING = 16
# No wider than a tile row, whose sums must stay in registers.
LANES = min(_PADDING, simd.TILE_BYTES // 8)


@inline
def padded(width: int) -> int:
    """Return the length of a row of so many values."""
    return (width + _PADDING - 1) & -_PADDING


class Sheets(NamedTuple):
    """Matrices laid end to end. `shapes` has the start, height and width of each."""

    values: np.ndarray
    shapes: np.ndarray

    @staticmethod
    def of(shapes: Sequence[tuple[int, int]], dtype: Any) -> "Sheets":
        table, size = _lay_out(tuple(shapes))
        require_memory(32 * size, "The network", "Use fewer units, or fewer features.")
        return Sheets(aligned_zeros((size,), dtype), table)

    def blank(self) -> "Sheets":
        return Sheets(aligned_zeros(self.values.shape, self.values.dtype), self.shapes)

    def copy(self) -> "Sheets":
        other = self.blank()
        other.values[:] = self.values
        return other

    def matrices(self) -> list[np.ndarray]:
        shapes = self.shapes.tolist()
        return [self.values[at : at + m * n].reshape(m, n) for at, m, n in shapes]


@functools.lru_cache(64)
def _lay_out(shapes: tuple[tuple[int, int], ...]) -> tuple[np.ndarray, int]:
    table, size = [], 0
    for height, width in shapes:
        table.append((size, height, padded(width)))
        size += height * padded(width)
    return frozen(np.array(table, np.int64)), size


@intrinsic
def sheet(typing: Any, sheets: Any, number: Any) -> tuple[Any, Any]:
    """Return one of the matrices. Plain compiled code cannot return a view."""
    matrix = sheets[0].copy(ndim=2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = zip(sheets, cgutils.unpack_tuple(builder, args[0]), strict=True)
        values, table = (context.make_array(kind)(context, builder, own) for kind, own in parts)
        line = builder.gep(table.data, [builder.mul(args[1], args[1].type(3))])
        start, height, width = (builder.load(cgutils.gep(builder, line, k)) for k in range(3))
        out = context.make_array(matrix)(context, builder)
        size = start.type(matrix.dtype.bitwidth // 8)
        first, strides = builder.gep(values.data, [start]), (builder.mul(width, size), size)
        populate_array(out, first, (height, width), strides, size, None)
        return out._getvalue()

    return matrix(sheets, types.intp), generate


class Network(NamedTuple):
    """`sizes` are the numbers of units, from the inputs to the outputs."""

    weights: Sheets
    sizes: np.ndarray
    activation: int
    link: int

    @staticmethod
    def of(
        coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray], activation: str, link: str,
        dtype: Any,
    ) -> "Network":  # fmt: skip
        sizes = [len(coefs[0]), *map(len, intercepts)]
        if list(map(np.shape, coefs)) != list(pairwise(sizes)):
            raise ValueError("The shapes of coefs_ and intercepts_ do not make a network.")
        weights = Sheets.of([(m + 1, n) for m, n in pairwise(sizes)], dtype)
        network = Network(weights, np.array(sizes), *map(FUNCTIONS.index, (activation, link)))
        network.write([*coefs, *intercepts], weights)
        return network

    def parts(self, sheets: Sheets) -> list[np.ndarray]:
        """Return views of what stands for each layer's weights, and then for their biases."""
        layers = list(zip(sheets.matrices(), self.sizes[1:].tolist(), strict=True))
        return [own[:-1, :n] for own, n in layers] + [own[-1, :n] for own, n in layers]

    def write(self, parts: Sequence[np.ndarray], sheets: Sheets) -> None:
        """Set the `parts` of `sheets`."""
        for view, part in zip(self.parts(sheets), parts, strict=True):
            view[:] = part

    def row_buffers(self, n_rows: int, has_inputs: bool) -> Sheets:
        """Return a matrix for each layer of units, with room for a 1 after them."""
        shapes = [(n_rows, size + 1) for size in self.sizes.tolist()]
        return Sheets.of(
            [shapes[0] if has_inputs else (0, 0), *shapes[1:]], self.weights.values.dtype
        )

    def cost(self, n_inputs: float) -> float:
        """Return rough nanoseconds to take forward a row with so many stored values."""
        widths = self.weights.shapes[:, 2].tolist()
        n_products = self.weights.values.size - (self.sizes[0] - n_inputs) * widths[0]
        return float(10 + 0.003 * self.weights.values.itemsize * n_products)


def fitted_network(model: Any, dtype: Any) -> Network:
    """Return the network that a model's fitted attributes stand for now."""
    network, views, names = vars(model).get("_packed", (None, [], None))
    parts, now = [*model.coefs_, *model.intercepts_], (model.activation, model.out_activation_)
    is_same = names == now and len(views) == len(parts) and all(map(operator.is_, views, parts))
    if is_same and network.weights.values.dtype == dtype:
        return network
    return Network.of(model.coefs_, model.intercepts_, *now, dtype)
