"""Weighted sums of rows and of their squares, taken about an origin near the data."""

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, map_rows, split, sum_blocks
from .._core.jit import generic, inline, kernel
from .._core.memory import SQUARE_BYTES, frozen, require_memory
from .._core.rows import (
    Csr,
    Rows,
    entry,
    entry_range,
    row_width,
    row_window,
)
from .._core.storage import Stored
from .turned import (
    EVERY,
    SPAN,
    add_products,
    capacity,
    fill_weights,
    mirrored,
    new_block,
    picked,
    scale_line,
    take_roots,
    turn,
    whole_spans,
)

NO_TARGETS = frozen(np.empty((0, 0)))
_LANES = 16
_LANE_NUMBERS = np.arange(_LANES)
# Up to these widths, a block fits the first-level cache, and our products beat BLAS's.
_NARROW, _WIDE = 20, 224
_ALWAYS_NARROW = 64
_MANY_FEATURES, _FEW_ROWS_EACH = 128, 3
# Rows for one product by BLAS, whose result then has to be added.
_BLAS_ROWS = 1024
# Per stored value, forming `moments` may cost this many products.
_MOST_PRODUCTS = 1500
# Rows that store under one value in so many are multiplied entry by entry.
_SPARSE_SHARE = 5
# Factorising the moments of sparse rows may cost this many products for each stored value.
_MOST_FACTORISING, _WIDEST_SPARSE = 1000, 2000


def is_narrow(rows: Rows) -> bool:
    """Tell whether forming `moments` pays."""
    n_rows, width = rows.shape
    return width <= _ALWAYS_NARROW or (
        width <= n_rows and width**2 <= _MOST_PRODUCTS * row_width(rows)
    )


def suits_moments(rows: Rows) -> bool:
    """Like `is_narrow`, for a method that never makes sparse rows dense."""
    if not isinstance(rows, Csr):
        return is_narrow(rows)
    (n_rows, width), n_stored = rows.shape, row_width(rows)
    is_cheap = width**3 <= _MOST_FACTORISING * n_rows * n_stored and n_stored**2 <= 100 * width
    return is_narrow(rows) or (is_cheap and width <= min(n_rows, _WIDEST_SPARSE))


def is_squat(rows: Rows) -> bool:
    """Tell whether features are many and rows few for each, so that `moments` cost many passes."""
    return rows.shape[1] > _MANY_FEATURES and rows.shape[0] <= _FEW_ROWS_EACH * rows.shape[1]


@generic
def _row_powers(rows: np.ndarray, i: int, origin: float) -> tuple[float, float]:
    sums = squares = simd.broadcast(0.0, _LANES)
    for j in range(0, rows.shape[1], _LANES):
        values = simd.convert(simd.load_within(rows, (i, j), _LANES), np.float64) - origin
        values = simd.where(simd.load(_LANE_NUMBERS, 0, _LANES) < rows.shape[1] - j, values, 0.0)
        sums, squares = sums + values, simd.fma(values, values, squares)
    return simd.lane_sum(sums), simd.lane_sum(squares)


@_row_powers.register
def _sparse_row_powers(rows: Csr, i: int, origin: float) -> tuple[float, float]:
    start, stop = entry_range(rows, i)
    total = (stop - start - rows.shape[1]) * origin
    squares = -total * origin
    for position in range(start, stop):
        value = entry(rows, i, position)[1] - origin
        total, squares = total + value, squares + value * value
    return total, squares


@kernel
def _fill_powers(rows: Rows, origin: float, sums: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(sums)):
        sums[i], squares[i] = _row_powers(rows, i, origin)


def row_powers(rows: Rows, origin: float, n_jobs: int | None) -> np.ndarray:
    """Return each row's sum, and sum of squares, of its values less `origin`."""
    out = np.empty((2, rows.shape[0]))
    map_rows(
        lambda part: _fill_powers(row_window(rows, part), origin, out[0, part], out[1, part]),
        rows.shape[0],
        4 + 0.3 * row_width(rows),
        n_jobs,
    )
    return out


def pooled_variance(rows: Rows, weights: np.ndarray, n_jobs: int | None) -> float:
    """Return the variance of all values together."""
    shares, origin = weights / (weights.sum() * rows.shape[1]), 0.0
    # The second pass starts from the mean that the first found.
    for _ in range(2):
        offset, square = (row_powers(rows, origin, n_jobs) * shares).sum(axis=1).tolist()
        origin += offset
    variance = square - offset**2
    return variance if variance > 1e-10 * square else 0.0


@kernel
def _lay_out(
    rows: Rows, targets: np.ndarray, weights: np.ndarray, picks: np.ndarray, start: int,
    count: int, origin: np.ndarray, block: np.ndarray,
) -> None:  # fmt: skip
    width, n_lines = rows.shape[1], len(origin)
    turn(rows, picks, start, count, origin[:width], block)
    for k in range(targets.shape[1]):
        line, centre = block[width + k], origin[width + k]
        for r in range(count):
            line[r] = targets[picked(picks, start + r), k] - centre
    roots = block[n_lines]
    fill_weights(weights, picks, start, count, roots)
    if len(weights) or count != whole_spans(count):
        take_roots(roots, count, roots)
        for j in range(n_lines):
            scale_line(block[j], 0.0, roots, count, block[j])


@kernel
def _add_moments(
    rows: Rows, targets: np.ndarray, weights: np.ndarray, picks: np.ndarray, n_rows: int,
    origin: np.ndarray, block: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for start in range(0, n_rows, capacity(block)):
        count = simd.minimum(n_rows - start, capacity(block))
        _lay_out(rows, targets, weights, picks, start, count, origin, block)
        add_products(block, block, count, True, out)


@inline
def _list_entries(
    rows: Csr, i: int, origin: np.ndarray, shifted: np.ndarray, places: np.ndarray,
    values: np.ndarray,
) -> int:  # fmt: skip
    """List row `i` less the origin, where it is stored or `shifted`. Return the count.

    `shifted` ends with a number beyond every column.
    """
    (at, stop), k, count = entry_range(rows, i), 0, 0
    while at < stop or k + 1 < len(shifted):
        column, value = simd.natural(shifted[k]), 0.0
        if at < stop and rows.indices[simd.natural(at)] <= column:
            column, value = simd.natural(rows.indices[simd.natural(at)]), entry(rows, i, at)[1]
            at += 1
        places[count], values[count] = column, value - origin[column]
        k, count = k + (column == shifted[k]), count + 1
    return count


@kernel
def _add_sparse_moments(
    rows: Csr, targets: np.ndarray, weights: np.ndarray, picks: np.ndarray, origin: np.ndarray,
    shifted: np.ndarray, places: np.ndarray, values: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for r in range(len(picks)):
        i = simd.natural(picks[r])
        count = _list_entries(rows, i, origin, shifted, places, values)
        for k in range(targets.shape[1]):
            places[count + k] = rows.shape[1] + k
            values[count + k] = targets[i, k] - origin[rows.shape[1] + k]
        count += targets.shape[1]
        places[count], values[count] = len(origin), 1.0
        for a in range(count + 1):
            line, factor = out[places[a]], values[a] * (weights[i] if len(weights) else 1.0)
            for b in range(a + 1):
                line[places[b]] += factor * values[b]


def _sparse_moments(
    rows: Csr, targets: np.ndarray, weights: np.ndarray, picks: np.ndarray, origin: np.ndarray,
    n_listed: float, n_jobs: int | None,
) -> np.ndarray:  # fmt: skip
    width, cost = len(origin) + 1, 10 + 0.4 * n_listed**2
    shifted = np.append(origin[: rows.shape[1]].nonzero()[0], rows.shape[1])
    picks = np.arange(rows.shape[0]) if picks is EVERY else picks

    def work(part: slice) -> np.ndarray:
        own, lists = np.zeros((width, width)), (np.empty(width, np.uintp), np.empty(width))
        for step in in_steps(part, cost):
            _add_sparse_moments(rows, targets, weights, picks[step], origin, shifted, *lists, own)
        return own

    return mirrored(
        sum_blocks(work, split(len(picks), cost, at_least=int(8 * width**2 / cost)), n_jobs)
    )


def moments(
    rows: Rows,
    weights: np.ndarray,
    origin: np.ndarray,
    n_jobs: int | None,
    *,
    picks: np.ndarray = EVERY,
    targets: np.ndarray = NO_TARGETS,
    basis: np.ndarray | None = None,
    dtype: type = np.float64,
) -> np.ndarray:
    """Return the weighted sum of z z', where z is a row and its targets less `origin`, and 1.

    The row's part may be taken times a square `basis`. Products are summed in `dtype` a few
    dozen at a time, and then in float64. The caller holds BLAS to one thread.
    """
    width, n_rows = len(origin) + 1, rows.shape[0] if picks is EVERY else len(picks)
    require_memory(SQUARE_BYTES * width**2, "The products of the features", "Use fewer features.")
    weights = frozen(weights)
    if not n_rows:
        return np.zeros((width, width))
    if isinstance(rows, Csr) and basis is None:
        n_listed = row_width(rows) + np.count_nonzero(origin[: rows.shape[1]]) + targets.shape[1]
        if _SPARSE_SHARE * n_listed < width:
            return _sparse_moments(rows, targets, weights, picks, origin, n_listed, n_jobs)
    length = (2048 if width <= _NARROW else 4096) // np.dtype(dtype).itemsize
    length = min(length if width <= _WIDE else _BLAS_ROWS, whole_spans(n_rows))

    def data_of(step: slice) -> tuple[Rows, np.ndarray, np.ndarray, np.ndarray]:
        if picks is EVERY:
            return row_window(rows, step), targets[step], weights[step], EVERY
        if isinstance(rows, Stored):
            goals, shares = (frozen(a[picks[step]]) if len(a) else a for a in (targets, weights))
            return rows[picks[step]], goals, shares, EVERY
        return rows, targets, weights, picks[step]

    def work(part: slice) -> np.ndarray:
        own, block = np.zeros((width, width)), new_block(width, length, dtype)
        if basis is None and width <= _WIDE:
            piece = -(-rows.piece // length) * length if isinstance(rows, Stored) else None
            for step in in_steps(part, cost, piece):
                _add_moments(*data_of(step), step.stop - step.start, origin, block, own)
            return own
        for step in in_steps(part, 1, length):
            _lay_out(*data_of(step), 0, count := step.stop - step.start, origin, block)
            lines = block[:width, :count]
            with np.errstate(all="ignore"):
                if basis is not None:
                    lines[: len(basis)] = basis.T @ lines[: len(basis)]
                own += lines @ lines.T
        return own

    cost = 2 + width * (0.2 + 0.008 * width)
    # Each block has its own sums to clear and merge. Two blocks always repay that.
    fewest = min(8 * width, max(n_rows // 2, 1))
    blocks = split(n_rows, cost, at_least=fewest, multiple=length if n_rows > 8 * length else SPAN)
    return mirrored(sum_blocks(work, blocks, n_jobs))
