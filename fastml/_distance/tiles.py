"""The register tile: a panel of points, one in each lane, against up to six rows at a time.

A panel has one line for each feature, and as many lanes as a tile row. Each line that is
loaded meets each row's broadcast value, so the arithmetic units, not memory, set the pace.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, inline
from .._core.memory import aligned_zeros
from .metrics import Product, step

TILE_ROWS = 6
_FEWER_ROWS = TILE_ROWS if simd.REGISTER_BYTES == 64 else 4
# Rows scored between two reductions: their scores stay in the first-level cache.
STRIP_ROWS = 8 * TILE_ROWS
FLOAT_LANES = simd.TILE_BYTES // 8
WORD_LANES = simd.TILE_BYTES // 4


@generic
def initial(rule: Any, row: int) -> Any:
    """Return the value that a row's totals start from."""
    return 0.0


@generic
def tile_height(rule: Any) -> int:
    """Return the rows of a tile. Beside six, 16 registers have no room for differences."""
    return _FEWER_ROWS


@tile_height.register
def _full_height(rule: Product) -> int:
    return TILE_ROWS


class _InOrder(NamedTuple):
    """Picks every row."""


@generic
def _picked(picks: np.ndarray, place: int) -> int:
    return simd.natural(picks[simd.natural(place)])


@_picked.register
def _itself(picks: _InOrder, place: int) -> int:
    return place


class Stretch(NamedTuple):
    """A panel within a longer block: its first `depth` lines, from `lane` on."""

    block: np.ndarray
    lane: int
    depth: int


@generic
def panel_depth(panel: np.ndarray, rows: np.ndarray) -> int:
    """Return the number of lines to go through."""
    return rows.shape[1]


@panel_depth.register
def _stretch_depth(panel: Stretch, rows: np.ndarray) -> int:
    return panel.depth


@generic
def panel_line(panel: np.ndarray, j: int) -> simd.Vector:
    """Return one line."""
    return simd.load_row(panel, (j, 0))


@panel_line.register
def _stretch_line(panel: Stretch, j: int) -> simd.Vector:
    return simd.load_row(panel.block, (j, panel.lane))


@inline
def score_tiles(
    rule: Any, panel: Any, rows: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Set `out[r - start, lane]` to the total of `rows[r]` against each lane."""
    score_picked_tiles(rule, panel, rows, _InOrder(), start, stop, out)


@inline
def score_few(rule: Any, panel: Any, rows: np.ndarray, out: np.ndarray) -> None:
    """Like `score_tiles` for all rows. If there is just one, a tile would take it six times."""
    if len(rows) > 1:
        score_tiles(rule, panel, rows, 0, len(rows), out)
        return
    totals = simd.filled_like(panel_line(panel, 0), initial(rule, 0))
    for j in range(panel_depth(panel, rows)):
        totals = step(rule, totals, panel_line(panel, j), rows[0, j])
    simd.store(out, (0, 0), totals)


@inline
def score_picked_tiles(
    rule: Any, panel: Any, rows: np.ndarray, picks: Any, start: int, stop: int,
    out: np.ndarray,
) -> None:  # fmt: skip
    """Like `score_tiles`, for `rows[picks[r]]`."""
    last, head = stop - 1, panel_line(panel, 0)
    for r0 in range(start, stop, tile_height(rule)):
        # A short last tile repeats its last row.
        r1, r2 = simd.minimum(r0 + 1, last), simd.minimum(r0 + 2, last)
        r3, r4 = simd.minimum(r0 + 3, last), simd.minimum(r0 + 4, last)
        r5 = simd.minimum(r0 + 5, last)
        i0, i1, i2 = _picked(picks, r0), _picked(picks, r1), _picked(picks, r2)
        i3, i4, i5 = _picked(picks, r3), _picked(picks, r4), _picked(picks, r5)
        t0 = simd.filled_like(head, initial(rule, i0))
        t1 = simd.filled_like(head, initial(rule, i1))
        t2 = simd.filled_like(head, initial(rule, i2))
        t3 = simd.filled_like(head, initial(rule, i3))
        t4 = simd.filled_like(head, initial(rule, i4))
        t5 = simd.filled_like(head, initial(rule, i5))
        for j in range(panel_depth(panel, rows)):
            line = panel_line(panel, j)
            t0 = step(rule, t0, line, rows[i0, j])
            t1 = step(rule, t1, line, rows[i1, j])
            t2 = step(rule, t2, line, rows[i2, j])
            t3 = step(rule, t3, line, rows[i3, j])
            t4 = step(rule, t4, line, rows[i4, j])
            t5 = step(rule, t5, line, rows[i5, j])
        simd.store(out, (r0 - start, 0), t0)
        simd.store(out, (r1 - start, 0), t1)
        simd.store(out, (r2 - start, 0), t2)
        simd.store(out, (r3 - start, 0), t3)
        # Totals that are not stored are never computed.
        if tile_height(rule) == TILE_ROWS:
            simd.store(out, (r4 - start, 0), t4)
            simd.store(out, (r5 - start, 0), t5)


def float_panels(rows: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
    """Return dense rows as panels, shaped (n_panels, n_features, lanes)."""
    (n_rows, width), lanes = rows.shape, simd.TILE_BYTES // np.dtype(dtype).itemsize
    n_full, n_left = divmod(n_rows, lanes)
    panels = aligned_zeros((n_full + (n_left > 0), width, lanes), dtype)
    by_point = panels.transpose(0, 2, 1)
    by_point[:n_full] = rows[: n_rows - n_left].reshape(n_full, lanes, width)
    by_point[n_full:, :n_left] = rows[n_rows - n_left :]
    return panels
