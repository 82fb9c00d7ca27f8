"""The filters of a brute-force search: a block of queries, packed into panels."""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import generic, kernel
from .._core.memory import aligned_zeros
from .._core.rows import Csr, Rows
from .lattice import (
    Codes,
    Lattice,
    empty_codes,
    encode,
    fit_lattice,
    pack_words,
    panel_shape,
    score_limit,
)
from .metrics import SLACK, Cosine, Euclidean, Metric, SquaredEuclidean
from .sparse import SparsePanel, score_sparse_row, sparse_panel
from .tiles import FLOAT_LANES, WORD_LANES, float_panels, score_tiles


class _LatticeScreen(NamedTuple):
    panels: np.ndarray
    lattice: Lattice
    queries: Codes
    chunk: Codes


class _FloatScreen(NamedTuple):
    panels: np.ndarray


@generic
def score(
    screen: _FloatScreen,
    metric: Metric,
    panel: int,
    chunk: Rows,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Score rows `start:stop` of a chunk against one panel of queries."""
    score_tiles(metric, screen.panels[panel], chunk, start, stop, out)


@score.register
def _score_codes(
    screen: _LatticeScreen,
    metric: Metric,
    panel: int,
    chunk: Rows,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    score_tiles(screen.chunk, screen.panels[panel], screen.chunk.words, start, stop, out)


@score.register
def _score_sparse(
    screen: SparsePanel,
    metric: Metric,
    panel: int,
    chunk: Rows,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    for i in range(start, stop):
        simd.store(out, (i - start, 0), score_sparse_row(metric, screen, chunk, i))


@generic
def limit(screen: _FloatScreen, query: int, total: float) -> Any:
    """Return a score that no row within `total` of the query exceeds."""
    return total


@limit.register
def _code_limit(screen: _LatticeScreen, query: int, total: float) -> Any:
    return score_limit(screen.lattice, screen.queries, query, total)


@limit.register
def _sparse_limit(screen: SparsePanel, query: int, total: float) -> Any:
    return total + SLACK * screen.wholes[query]


@kernel
def _pack_queries(codes: Codes, picks: np.ndarray, panels: np.ndarray) -> None:
    for panel in range(len(panels)):
        pack_words(codes, picks, panel * WORD_LANES, panels[panel])


def _lattice_screen(
    metric: Metric, queries: np.ndarray, rows: np.ndarray, chunk_rows: int
) -> _LatticeScreen:
    lattice = fit_lattice(metric, queries, rows)
    n_queries, n_features = queries.shape
    codes = empty_codes(n_queries, n_features)
    encode(metric, lattice, queries, 1.0, 0, codes)
    n_panels = -(-n_queries // WORD_LANES)
    picks = np.arange((n_panels + 1) * WORD_LANES) % n_queries
    panels = aligned_zeros((n_panels, *panel_shape(codes)), np.int32)
    _pack_queries(codes, picks, panels)
    return _LatticeScreen(panels, lattice, codes, empty_codes(chunk_rows, n_features))


def uses_lattice(metric: Metric, rows: Rows) -> bool:
    """Tell whether integer codes can filter these rows under this metric."""
    is_euclidean = isinstance(metric, Euclidean | SquaredEuclidean | Cosine)
    return is_euclidean and not isinstance(rows, Csr)


def make_screen(metric: Metric, queries: Rows, rows: Rows, chunk_rows: int) -> Any:
    """Return a screen of `queries`, for `rows` taken up to `chunk_rows` at a time."""
    if uses_lattice(metric, rows):
        return _lattice_screen(metric, queries, rows, chunk_rows)
    if isinstance(rows, Csr):
        return sparse_panel(metric, queries)
    return _FloatScreen(float_panels(queries))


def load_chunk(screen: Any, metric: Metric, chunk: Rows) -> None:
    """Make `screen` ready to score the rows of `chunk`."""
    if isinstance(screen, _LatticeScreen):
        encode(metric, screen.lattice, chunk, -1.0, 0, screen.chunk)


def score_lines(screen: Any, count: int) -> np.ndarray:
    """Return room for the scores of `count` rows against one panel."""
    if isinstance(screen, _LatticeScreen):
        return aligned_zeros((count, WORD_LANES), np.int32)
    return aligned_zeros((count, FLOAT_LANES), np.float64)
