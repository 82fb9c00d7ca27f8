"""Cutting a column of numbers into bins of about equal weight."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.parameters import check_integer, refuse
from ._columns import assign_bins, place_edges

MOST_BINS = 255
# Edges come from at most about so many rows.
_SAMPLE = 200_000
# The quantiles of a column that all parts send together, and the fewest that one does.
_POINTS, _FEWEST_POINTS = 20_000, 512
_FIRST_FEATURE, _FIRST_PLACE = np.zeros(1, np.int32), np.zeros(1, np.int64)


def check_bins(max_bins: Any) -> int:
    """Return `max_bins` as an int, or raise."""
    if check_integer("max_bins", max_bins, 2) > MOST_BINS:
        raise refuse("max_bins", max_bins, f"at most {MOST_BINS}")
    return int(max_bins)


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


class EdgeFinder:
    """Like `find_edges` for columns with the same weights, reading only the rows that it needs."""

    def __init__(self, weights: np.ndarray, max_bins: int) -> None:
        self._weights, self._max_bins, counted = weights, max_bins, np.flatnonzero(weights)
        self._is_thinned = len(counted) > _SAMPLE
        if self._is_thinned:
            counted = counted.take(_spread_picks(len(counted), _SAMPLE), mode="clip")
        self._picks, self._shares = counted, weights[counted]

    def __call__(self, read: Callable[[Any], np.ndarray]) -> np.ndarray:
        """Return the edges of a column, given a function that reads some of its rows."""
        sample = read(self._picks)
        # A column with gaps gets a full sample of the values that it has.
        if self._is_thinned and np.isnan(sample).any():
            return find_edges(read(slice(None)), self._weights, self._max_bins)
        return find_edges(sample, self._shares, self._max_bins)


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
    edges = np.empty(max_bins)
    return edges[: place_edges(np.ascontiguousarray(values), running, edges)]


def edge_table(edges: Sequence[np.ndarray]) -> np.ndarray:
    """Return the edges of some columns, as `assign_bins` takes them."""
    table = np.full((len(edges), MOST_BINS + 1), np.inf)
    for line, own in zip(table, edges, strict=True):
        line[: len(own)] = own
    return table


def bin_column(column: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return each value's bin, counted from 1, or 0 if it is missing."""
    bins = np.empty(len(column), np.uint8)
    assign_bins(column.reshape(-1, 1), _FIRST_FEATURE, edge_table([edges]), _FIRST_PLACE, 1, bins)
    return bins
