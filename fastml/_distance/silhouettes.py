"""Silhouettes (Rousseeuw, 1987), from each distance once and in memory of order n.

Rows are sorted by cluster. A task sets a block of one cluster's rows against all later rows, and
gives the block's sums over each cluster, and each later row's sum over the block.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import in_steps, merge_blocks
from .._core.jit import generic, kernel
from .._core.memory import aligned_zeros, frozen
from .._core.rows import Csr, Rows, row_width, row_window, take
from .metrics import Cosine, Euclidean, Metric, Minkowski, Product, root, step, step_cost
from .pairwise import pairwise, unit_scales
from .tiles import FLOAT_LANES, STRIP_ROWS, float_panels, score_tiles

# Features in a block's panels: 256 KiB.
_BLOCK_FEATURES = 2**15
# From this width on, products are quicker than differences.
_WIDE = 12
# A squared distance below this share of the squared norms has lost too many digits to them.
_LEAST_SHARE = 1e-5
_DISTANCES_AT_ONCE = 2**18


class _Norms(NamedTuple):
    """Euclidean distances from products: the squared norms of the rows, and of the block's."""

    rows: np.ndarray
    lanes: np.ndarray


class _Sums(NamedTuple):
    """Of the block over each cluster, of each row over the block, and scratch space."""

    by_cluster: np.ndarray
    by_row: np.ndarray
    totals: np.ndarray
    strip: np.ndarray


@generic
def _distances(
    rule: Metric, totals: simd.Vector, panel: np.ndarray, lane: int, rows: np.ndarray, i: int
) -> simd.Vector:
    return root(rule, totals)


@_distances.register
def _from_products(
    rule: _Norms, totals: simd.Vector, panel: np.ndarray, lane: int, rows: np.ndarray, i: int
) -> simd.Vector:
    norms = simd.load_row(rule.lanes, lane) + rule.rows[i]
    squares = simd.fma(totals, -2.0, norms)
    if simd.bits(squares < norms * _LEAST_SHARE):
        squares = simd.filled_like(squares, 0.0)
        for j in range(rows.shape[1]):
            squares = step(Euclidean(), squares, simd.load_row(panel, (j, 0)), rows[i, j])
    return simd.sqrt(squares)


@kernel
def _add_sums(
    metric: Metric, rule: Any, panels: np.ndarray, shares: np.ndarray, rows: np.ndarray,
    clusters: np.ndarray, weights: np.ndarray, first: int, stop: int, sums: _Sums,
) -> None:  # fmt: skip
    for start in range(simd.natural(first), stop, STRIP_ROWS):
        count = simd.minimum(stop - start, STRIP_ROWS)
        for number in range(len(panels)):
            score_tiles(metric, panels[number], rows, start, start + count, sums.totals)
            lane = number * FLOAT_LANES
            own = simd.load_row(shares, lane)
            for r in range(count):
                totals, place = simd.load_row(sums.totals, (r, 0)), (clusters[start + r], lane)
                found = _distances(rule, totals, panels[number], lane, rows, start + r)
                total = simd.fma(found, weights[start + r], simd.load_row(sums.by_cluster, place))
                simd.store(sums.by_cluster, place, total)
                total = (
                    simd.fma(found, own, simd.load_row(sums.strip, (r, 0)))
                    if number
                    else found * own
                )
                simd.store(sums.strip, (r, 0), total)
        for r in range(count):
            sums.by_row[start + r] = simd.lane_sum(simd.load_row(sums.strip, (r, 0)))


class _Sorted:
    """The rows in the order of their clusters."""

    def __init__(self, metric: Metric, rows: Rows, codes: np.ndarray, weights: np.ndarray) -> None:
        self.order = codes.argsort(kind="stable")
        self.clusters, self.weights = codes[self.order].astype(np.intp), weights[self.order]
        self._metric, self._rows = metric, take(rows, self.order)
        self._is_tiled = not (isinstance(rows, Csr) or isinstance(metric, Minkowski))
        self._norms = None
        if isinstance(metric, Cosine) and self._is_tiled:
            scales = unit_scales(self._rows)
            if scales.all():
                self._rows = frozen(self._rows * scales[:, None])
            else:
                self._is_tiled = False
        elif isinstance(metric, Euclidean) and self._is_tiled and rows.shape[1] >= _WIDE:
            self._rows = frozen(
                self._rows - np.median(self._rows[:: len(rows) // 64 + 1], axis=0).astype(float)
            )
            self._norms = np.einsum("ij,ij->i", self._rows, self._rows)

    def sums(self, block: slice) -> tuple[slice, np.ndarray, np.ndarray]:
        """Return the block, its sums over the clusters from it on, and all rows' sums over it."""
        count, later = block.stop - block.start, slice(block.start, len(self.order))
        lanes = -(-count // FLOAT_LANES) * FLOAT_LANES
        by_cluster, by_row = (
            aligned_zeros((self.clusters[-1] + 1, lanes), float),
            np.empty(later.stop),
        )
        if not self._is_tiled:
            for part in in_steps(later, 1, _DISTANCES_AT_ONCE // count):
                found, clusters = self._between(part, block), self.clusters[part]
                starts = np.diff(clusters, prepend=-1).nonzero()[0]
                by_row[part] = (found * self.weights[block]).sum(axis=1)
                by_cluster[clusters[starts], :count] += np.add.reduceat(
                    found * self.weights[part, None], starts
                )
            return block, by_cluster[:, :count], by_row
        shares, norms = np.zeros(lanes), np.full(lanes, 1e300)
        shares[:count], rules = self.weights[block], (self._metric, self._metric)
        if self._norms is not None:
            norms[:count], rules = self._norms[block], (Product(), _Norms(self._norms, norms))
        sums = _Sums(by_cluster, by_row, *aligned_zeros((2, STRIP_ROWS, FLOAT_LANES), float))
        terms = float_panels(self._rows[block]), shares, self._rows, self.clusters, self.weights
        for part in in_steps(later, lanes * (0.5 + self._rows.shape[1] * step_cost(self._metric))):
            _add_sums(*rules, *terms, part.start, part.stop, sums)
        return block, by_cluster[:, :count], by_row

    def _between(self, part: slice, block: slice) -> np.ndarray:
        found = pairwise(
            self._metric, row_window(self._rows, part), row_window(self._rows, block), 1
        )
        # Under cosine, a row of zeros is otherwise at 1 even from itself.
        np.fill_diagonal(found[:, part.start - block.start :], 0)
        return found


def widths(own: np.ndarray, nearest: np.ndarray, fellows: np.ndarray) -> np.ndarray:
    """Return silhouettes, given the sums over so many `fellows` and the least other mean."""
    own = own / np.where(fellows > 0, fellows, 1)
    scales = np.maximum(own, nearest)
    is_defined = (fellows > 0) & (scales > 0) & (scales < np.inf)
    return np.divide(nearest - own, scales, out=np.zeros(len(own)), where=is_defined)


def silhouettes(
    metric: Metric, rows: Rows, codes: np.ndarray, weights: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return the silhouette of each row. A row of weight w counts as w equal rows."""
    data, sizes, ends = (
        _Sorted(metric, rows, codes, weights),
        np.bincount(codes, weights),
        np.bincount(codes).cumsum(),
    )
    size = int(np.clip(_BLOCK_FEATURES / row_width(rows), 32, 256)) // 32 * 32
    own, running, nearest = np.zeros(len(codes)), np.zeros(len(codes)), np.full(len(codes), np.inf)

    def merge(found: tuple[slice, np.ndarray, np.ndarray]) -> None:
        block, by_cluster, by_row = found
        cluster, after = data.clusters[block.start], slice(block.stop, None)
        own[block], others = (
            running[block] + by_cluster[cluster],
            cluster + 1 + sizes[cluster + 1 :].nonzero()[0],
        )
        means = (by_cluster[others] / sizes[others, None]).min(axis=0, initial=np.inf)
        nearest[block] = np.minimum(nearest[block], means)
        running[after] += by_row[after]
        if block.stop == ends[cluster] and sizes[cluster]:
            np.minimum(nearest[after], running[after] / sizes[cluster], out=nearest[after])
            running[after] = 0

    spans = zip([0, *ends[:-1].tolist()], ends.tolist(), strict=True)
    blocks = [
        slice(at, min(at + size, end)) for start, end in spans for at in range(start, end, size)
    ]
    merge_blocks(data.sums, blocks, merge, n_jobs)
    out = np.empty(len(codes))
    out[data.order] = widths(own, nearest, sizes[data.clusters] - 1)
    return out
