"""All the distances between two sets of rows."""

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, map_blocks, map_rows, split
from .._core.jit import kernel
from .._core.memory import aligned_zeros, frozen, require_memory
from .._core.rows import Csr, Rows, as_sparse, row_width, row_window
from .._core.threads import checkpoint
from .exact import distance, pair_cost, row_scale
from .metrics import Chebyshev, Cosine, Metric, Minkowski, root, step_cost
from .sparse import SparsePanel, settle_sparse_row, sparse_panel
from .tiles import FLOAT_LANES, STRIP_ROWS, float_panels, score_tiles

# Features in the panels that one pass over the rows serves: 512 KiB.
_PANEL_FEATURES = 2**16


@kernel
def _fill_pairs(metric: Metric, rows: Rows, others: Rows, out: np.ndarray) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = distance(metric, rows, i, others, j)


@kernel
def _fill_tiles(
    metric: Metric,
    rows: np.ndarray,
    panels: np.ndarray,
    first_column: int,
    totals: np.ndarray,
    out: np.ndarray,
) -> None:
    for start in range(0, len(rows), STRIP_ROWS):
        stop = simd.minimum(start + STRIP_ROWS, len(rows))
        for panel in range(len(panels)):
            score_tiles(metric, panels[panel], rows, start, stop, totals)
            for i in range(start, stop):
                distances = root(metric, simd.load_row(totals, (i - start, 0)))
                simd.store_within(out, (i, first_column + panel * FLOAT_LANES), distances)


@kernel
def _fill_sparse(
    metric: Metric, rows: Csr, points: Csr, panel: SparsePanel, first_column: int, out: np.ndarray
) -> None:
    for i in range(rows.shape[0]):
        settle_sparse_row(metric, panel, points, rows, i, out[i, first_column:])


@kernel
def _fill_scales(rows: Rows, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = row_scale(Cosine(), rows, i)


def unit_scales(rows: Rows) -> np.ndarray:
    """Return what takes each row to length 1, or 0 for a row of zeros."""
    scales = np.empty(rows.shape[0])
    _fill_scales(rows, scales)
    return scales


def _as_compared(metric: Metric, rows: np.ndarray) -> np.ndarray:
    return frozen(rows * unit_scales(rows)[:, None]) if isinstance(metric, Cosine) else rows


def _dense_block(metric: Metric, rows: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    rows = _as_compared(metric, rows)
    totals = aligned_zeros((STRIP_ROWS, FLOAT_LANES), np.float64)
    n_columns = max(_PANEL_FEATURES // rows.shape[1] // FLOAT_LANES, 1) * FLOAT_LANES
    row_cost = n_columns * (1 + rows.shape[1] * step_cost(metric))
    for first in range(0, len(others), n_columns):
        panels = float_panels(_as_compared(metric, others[first : first + n_columns]))
        for part in in_steps(slice(0, len(rows)), row_cost):
            _fill_tiles(metric, rows[part], panels, first, totals, out[part])


def _sparse_block(metric: Metric, rows: Csr, others: Csr, out: np.ndarray) -> None:
    for first in range(0, others.shape[0], FLOAT_LANES):
        checkpoint()
        points = row_window(others, slice(first, first + FLOAT_LANES))
        _fill_sparse(metric, rows, points, sparse_panel(metric, points), first, out)


def pairwise(metric: Metric, rows: Rows, others: Rows, n_jobs: int | None) -> np.ndarray:
    """Return the distance of each of `rows` from each of `others`."""
    shape = (rows.shape[0], others.shape[0])
    dtype = np.result_type(rows.dtype, others.dtype)
    advice = "Pass fewer rows at a time, or use NearestNeighbors."
    require_memory(shape[0] * shape[1] * dtype.itemsize, "The distance matrix", advice)
    out = np.empty(shape, dtype)
    is_sparse = isinstance(rows, Csr) or isinstance(others, Csr)
    if is_sparse:
        rows, others = as_sparse(rows), as_sparse(others)
    # Totals alone do not settle these metrics, and panels do not pay for few pairs.
    is_irregular = isinstance(metric, Minkowski | Chebyshev if is_sparse else Minkowski)
    if is_irregular or min(shape) <= 2:
        row_cost = shape[1] * max(pair_cost(metric, rows), pair_cost(metric, others))
        map_rows(
            lambda part: _fill_pairs(metric, row_window(rows, part), others, out[part]),
            shape[0],
            row_cost,
            n_jobs,
        )
        return out
    fill = _sparse_block if is_sparse else _dense_block
    row_cost = max(shape[1], FLOAT_LANES) * (0.5 + row_width(rows) * step_cost(metric))
    blocks = split(shape[0], row_cost, at_least=min(shape[0] // 4 + 1, 1024), at_most=2**16)
    map_blocks(lambda part: fill(metric, row_window(rows, part), others, out[part]), blocks, n_jobs)
    if isinstance(metric, Cosine):
        out[unit_scales(rows) == 0] = 1
        out[:, unit_scales(others) == 0] = 1
    return out
