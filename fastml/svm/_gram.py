"""The kernel matrix as SMO sees it: computed, given, or (in `_cache.py`) cached.

Each kind has some training rows as its `picks`. `block` gives the values among any rows, and
`add` adds to each of its own rows the values against others, times their factors. It may
be told how urgently each of its own rows wants to move. `over` gives the same kind for other
rows, and `passing` one for a single use.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core import simd
from .._core.blocks import map_blocks, map_rows, split
from .._core.jit import kernel
from .._core.memory import frozen
from .._core.rows import Rows, take
from .._distance.kernel_sums import Points, among, value_cost
from .._distance.kernels import Kernel

Gram: TypeAlias = Any
Urgencies: TypeAlias = Callable[[], np.ndarray] | None
# Points whose panels stay in the second-level cache hold about this many values.
_PANEL_VALUES = 2**17


class Computed(NamedTuple):
    """Values that are worked out each time."""

    rule: Kernel
    rows: Rows
    picks: np.ndarray
    n_jobs: int | None

    @property
    def cost(self) -> float:
        return value_cost(self.rule, self.rows)

    @property
    def gains_by_shrinking(self) -> bool:
        return True

    def over(self, picks: np.ndarray) -> "Computed":
        return self._replace(picks=picks)

    def passing(self, picks: np.ndarray) -> Gram:
        return self.over(picks)

    def points(self, others: np.ndarray) -> Points:
        return Points(self.rule, take(self.rows, others), self.rows)

    def batches(self, count: int) -> list[slice]:
        """Return how many other rows to lay out at a time."""
        size = min(max(int(_PANEL_VALUES / 50 / self.cost) // 64, 2), 32) * 64
        return [slice(start, start + size) for start in range(0, count, size)]

    def block(self, members: np.ndarray) -> np.ndarray:
        return among(self.rule, self.rows, members, self.n_jobs)

    def add(
        self, others: np.ndarray, factors: np.ndarray, out: np.ndarray, urgencies: Urgencies = None
    ) -> None:
        for batch in self.batches(len(others)):
            self._add_batch(self.points(others[batch]), factors[batch], out)

    def _add_batch(self, points: Points, factors: np.ndarray, out: np.ndarray) -> None:
        map_blocks(
            lambda part: points.add_over_points(factors, self.picks[part], out[part]),
            split(len(self.picks), points.row_cost),
            self.n_jobs,
        )


@kernel
def _add_picked(
    matrix: np.ndarray, others: np.ndarray, factors: np.ndarray, picks: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(others)):
        row, factor = matrix[others[k]], factors[k]
        for r in range(len(picks)):
            out[r] += factor * row[simd.natural(picks[r])]


@kernel
def _gather(matrix: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    for r in range(len(members)):
        row = matrix[members[r]]
        for k in range(len(members)):
            out[r, k] = row[simd.natural(members[k])]


class Given(NamedTuple):
    """Values that were worked out beforehand. `places` has each row's line of the `matrix`."""

    matrix: np.ndarray
    places: np.ndarray
    picks: np.ndarray
    n_jobs: int | None
    cost: float = 1.0
    gains_by_shrinking: bool = True

    def over(self, picks: np.ndarray) -> "Given":
        return self._replace(picks=picks)

    def passing(self, picks: np.ndarray) -> Gram:
        return self.over(picks)

    def block(self, members: np.ndarray) -> np.ndarray:
        out = np.empty((len(members),) * 2, self.matrix.dtype)
        _gather(self.matrix, self.places[members], out)
        return out

    def add(
        self, others: np.ndarray, factors: np.ndarray, out: np.ndarray, urgencies: Urgencies = None
    ) -> None:
        lines, columns = self.places[others], self.places[self.picks]
        map_rows(
            lambda part: _add_picked(self.matrix, lines, factors, columns[part], out[part]),
            len(self.picks),
            self.cost * len(others),
            self.n_jobs,
        )


def worked_out(source: Computed, order: np.ndarray) -> Given:
    """Return the values among some rows. Those that are used together should be neighbours."""
    places = np.zeros(source.rows.shape[0], np.intp)
    places[order] = np.arange(len(order))
    return Given(frozen(source.block(order)), places, source.picks, source.n_jobs)
