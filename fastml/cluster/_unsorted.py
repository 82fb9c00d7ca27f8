"""The nearest centres of sparse rows as they are given: sorting them would take longer.

The score of a centre is |c|**2 - 2 x.c. Where two are within rounding, the row is left unsure.
"""

import numpy as np

from .._core import simd
from .._core.blocks import map_rows
from .._core.jit import kernel
from .._core.memory import frozen
from .._core.rows import Csr, entry, entry_range, row_width, row_window
from .._distance.metrics import FLOOR, SLACK

UNSURE = -1
_LANES = 8


@kernel
def _label(
    rows: Csr, columns: np.ndarray, norms: np.ndarray, largest: float, labels: np.ndarray
) -> float:
    """Return the sum of the magnitudes of the values. `largest` is the greatest finite norm."""
    total, longest = 0.0, np.sqrt(largest)
    for i in range(len(labels)):
        (start, stop), best, label, size = entry_range(rows, i), np.inf, UNSURE, 0.0
        for first in range(0, len(norms), _LANES):
            dots, size = simd.broadcast(0.0, _LANES), 0.0
            for position in range(start, stop):
                column, value = entry(rows, i, position)
                dots = simd.fma(simd.load(columns, (column, first), _LANES), value, dots)
                size += abs(value)
            scores = simd.fma(dots, -2.0, simd.load(norms, first, _LANES))
            least, slack = simd.lane_min(scores), SLACK * (longest + size) ** 2 + FLOOR
            if least <= best + slack:
                near = simd.bits(scores <= least + slack)
                is_sure = least < best - slack and simd.count_bits(near) == 1
                label = first + simd.lowest_bit(near) if is_sure else UNSURE
                best = simd.minimum(least, best)
        labels[i], total = label, total + size
    return total


def sure_labels(rows: Csr, centres: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, float]:
    """Return each row's nearest centre or UNSURE, and a size that any bad value would spoil."""
    (n_rows, width), count = rows.shape, len(centres)
    columns = np.zeros((width, -(-count // _LANES) * _LANES))
    norms, labels = np.full(columns.shape[1], np.inf), np.empty(n_rows, np.int32)
    columns[:, :count], norms[:count] = (
        centres.T,
        np.einsum("ij,ij->i", centres, centres, dtype=float),
    )
    terms = frozen(columns), norms, float(norms[:count].max())
    cost = len(norms) / _LANES * (10 + row_width(rows))
    sizes = map_rows(
        lambda part: _label(row_window(rows, part), *terms, labels[part]), n_rows, cost, n_jobs
    )
    return labels, sum(sizes)
