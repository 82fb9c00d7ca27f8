"""Mapping each column by its own straight line, and filling its gaps."""

from typing import Any

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, split
from .._core.jit import generic, inline, kernel
from .._core.memory import require_memory
from .._core.rows import Csr, Rows, entry, entry_range, row_width, stored_values, windows

# The lines of a table of terms: (value - shift) / scale + offset, or fill if that is NaN.
SHIFT, SCALE, OFFSET, FILL = range(4)
_LANES = 16


def new_terms(
    width: int, shift: Any = 0.0, scale: Any = 1.0, offset: Any = 0.0, fill: Any = np.nan
) -> np.ndarray:
    """Return a table of terms. Its columns go round again, so that a vector can span rows."""
    terms = np.empty((4, width))
    terms[SHIFT], terms[SCALE], terms[OFFSET], terms[FILL] = shift, scale, offset, fill
    return terms.take(np.arange(width + _LANES), axis=1, mode="wrap")


@inline
def _mapped(values: Any, shift: Any, scale: Any, offset: Any, fill: Any) -> Any:
    return simd.where(values != values, fill, (values - shift) / scale + offset)


@generic
def _fill(rows: np.ndarray, values: np.ndarray, terms: np.ndarray, out: np.ndarray) -> float:
    peaks, j, step = simd.broadcast(0.0, _LANES), 0, _LANES % rows.shape[1]
    for at in range(0, len(values), _LANES):
        own = simd.convert(simd.load_within(values, at, _LANES), np.float64)
        peaks = simd.maximum(simd.absolute(own), peaks)
        shift, scale = simd.load(terms, (SHIFT, j), _LANES), simd.load(terms, (SCALE, j), _LANES)
        offset, fill = simd.load(terms, (OFFSET, j), _LANES), simd.load(terms, (FILL, j), _LANES)
        simd.store_within(out, at, _mapped(own, shift, scale, offset, fill))
        j += step - rows.shape[1] * (j + step >= rows.shape[1])
    return simd.lane_max(peaks)


@_fill.register
def _fill_sparse(rows: Csr, values: np.ndarray, terms: np.ndarray, out: np.ndarray) -> float:
    peak, first = 0.0, entry_range(rows, 0)[0]
    for at in range(len(values)):
        j, own = entry(rows, 0, first + at)
        peak = simd.maximum(abs(own), peak)
        out[at] = _mapped(own, terms[SHIFT, j], terms[SCALE, j], terms[OFFSET, j], terms[FILL, j])
    return peak


@kernel
def _rescale(rows: Rows, values: np.ndarray, terms: np.ndarray, out: np.ndarray) -> float:
    return _fill(rows, values, terms, out)


def rescaled(rows: Rows, terms: np.ndarray, n_jobs: int | None) -> tuple[Rows, float]:
    """Return new rows, and the largest magnitude in the old. Sparse ones map what they store."""
    is_sparse, width, cost = isinstance(rows, Csr), rows.shape[1], 0.6 * row_width(rows)
    size = len(rows.data) if is_sparse else rows.size
    require_memory(size * rows.dtype.itemsize, "The result", "Pass fewer rows at a time.")
    out = np.empty(size, rows.dtype)

    def work(part: slice) -> float:
        peak = 0.0
        for step, own in windows(rows, part, cost):
            start = rows.indptr[step.start] if is_sparse else step.start * width
            values = stored_values(own)
            peak = max(peak, _rescale(own, values, terms, out[start : start + len(values)]))
        return peak

    peak = max(map_blocks(work, split(rows.shape[0], cost), n_jobs))
    if is_sparse:
        return Csr(out, rows.indices.copy(), rows.indptr.copy(), rows.shape), peak
    return out.reshape(rows.shape), peak
