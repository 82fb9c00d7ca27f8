"""Cutting a column of numbers into bins of about equal weight."""

import functools
from typing import Any

import numpy as np

from .._core.parameters import check_integer, refuse
from ._columns import assign_bins

MOST_BINS = 255
# Edges come from at most about so many rows.
_SAMPLE = 200_000
# The quantiles of a column that all parts send together, and the fewest that one does.
_POINTS, _FEWEST_POINTS = 20_000, 512


def check_bins(max_bins: Any) -> int:
    """Return `max_bins` as an int, or raise."""
    if check_integer("max_bins", max_bins, 2) > MOST_BINS:
        raise refuse("max_bins", max_bins, f"at most {MOST_BINS}")
    return int(max_bins)


def _midpoints(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    low, high = low.astype(np.float64), high.astype(np.float64)
    middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


@functools.lru_cache(1)
def _spread_picks(n_rows: int, size: int) -> np.ndarray:
    # Golden-ratio steps cover the rows evenly and fall in step with no period.
    phases = np.arange(size) * 0.6180339887498949 % 1
    return ((np.arange(size) + phases) * (n_rows / size)).astype(np.intp)


def _sorted_sample(
    column: np.ndarray, weights: np.ndarray, size: int = _SAMPLE
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values that count in rising order, and their running weight."""
    counts = (weights > 0) & (column == column)
    if not counts.all():
        column, weights = column[counts], weights[counts]
    if len(column) > size:
        picks = _spread_picks(len(column), size)
        column, weights = column.take(picks, mode="clip"), weights.take(picks, mode="clip")
    if (weights == weights[:1]).all():
        return np.sort(column), np.arange(1.0, len(column) + 1)
    order = np.argsort(column)
    return column[order], np.cumsum(weights[order])


def find_edges(column: np.ndarray, weights: np.ndarray, max_bins: int) -> np.ndarray:
    """Return midpoints if there are few values, or else quantiles by averaged inverted CDF."""
    return _edges(*_sorted_sample(column, weights), max_bins)


def sketch(column: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """Return some values in one line, and their weights in another, for a `share` of all rows."""
    values, running = _sorted_sample(column, weights, max(int(_SAMPLE * share), _FEWEST_POINTS))
    if not len(values):
        return np.empty((2, 0))
    lasts = np.append(np.flatnonzero(values[1:] != values[:-1]), len(values) - 1)
    if len(lasts) > (most := max(int(_POINTS * share), _FEWEST_POINTS)):
        marks = running[lasts].searchsorted(np.linspace(0, running[-1], most))
        lasts = lasts[np.unique(marks)]
    total = weights[column == column].sum()
    return np.array([values[lasts], np.diff(running[lasts], prepend=0) * (total / running[-1])])


def edges_of_sketch(sketches: np.ndarray, max_bins: int) -> np.ndarray:
    """Like `find_edges`, from the `sketch` of each part, end to end."""
    values, weights = sketches[:, sketches[0].argsort()]
    return _edges(values, weights.cumsum(), max_bins)


def _edges(values: np.ndarray, running: np.ndarray, max_bins: int) -> np.ndarray:
    rises = values[1:] != values[:-1]
    if np.count_nonzero(rises) < max_bins:
        lasts = np.flatnonzero(rises)
        return _midpoints(values[lasts], values[lasts + 1])
    marks = np.arange(1, max_bins) * (running[-1] / max_bins)
    low, high = (values[running.searchsorted(marks * nudge)] for nudge in (1 - 1e-12, 1 + 1e-12))
    edges = np.unique(_midpoints(low, high))
    if edges[-1] == values[-1]:
        # The highest value is common, and would otherwise share its bin.
        last = values.searchsorted(values[-1:])
        edges = np.unique(np.append(edges[:-1], _midpoints(values[last - 1], values[last])))
    return edges


def bin_column(column: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return each value's bin, counted from 1, or 0 if it is missing."""
    bins = np.empty(len(column), np.uint8)
    assign_bins(column, edges, bins)
    return bins
