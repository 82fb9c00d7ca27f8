"""The one matrix product that serves both passes and the gradient, a tile at a time."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline
from .._core.memory import aligned_zeros
from .._distance.metrics import Product
from .._distance.tiles import TILE_ROWS, Stretch, panel_depth, panel_line, score_few
from ._network import LANES

# Rows that meet a panel while it is in the cache.
STRIP = 4 * TILE_ROWS


class _Sliver(NamedTuple):
    """Like `Stretch`, for the lanes that are left after whole tile rows."""

    block: np.ndarray
    lane: int
    depth: int


@panel_depth.register
def _sliver_depth(panel: _Sliver, rows: np.ndarray) -> int:
    return panel.depth


@panel_line.register
def _sliver_line(panel: _Sliver, j: int) -> simd.Vector:
    return simd.load(panel.block, (j, panel.lane), LANES)


def new_tiles(count: int, dtype: Any) -> np.ndarray:
    """Return the scratch space of `multiply` for so many threads."""
    lanes = max(simd.TILE_BYTES // np.dtype(dtype).itemsize, LANES)
    return aligned_zeros((count, STRIP, lanes), dtype)


@inline
def multiply(left: np.ndarray, right: np.ndarray, depth: int, lane: int, tile: np.ndarray) -> int:
    """Write some columns of `left[:, :depth] @ right[:depth]` from `lane` on. Return how many.

    `left` has any strides, and up to STRIP rows.
    """
    lanes = simd.TILE_BYTES // right.itemsize
    if lanes > LANES and lane + lanes <= right.shape[1]:
        score_few(Product(), Stretch(right, lane, depth), left, tile)
        return lanes
    score_few(Product(), _Sliver(right, lane, depth), left, tile)
    return LANES
