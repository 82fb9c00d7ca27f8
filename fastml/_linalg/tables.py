"""Counting the categories of columns, and scoring rows by looking them up.

A category is a whole number. The tables of all columns lie end to end, with a row for each
category, and then a spare row for values that are missing or unknown.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.blocks import map_rows, split, sum_blocks
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.rows import windows
from .scoring import Workspace, fill_scores
from .turned import EVERY, SPAN, turn, whole_spans

# Stands for the logarithm of 0, and unlike it can be multiplied by 0.
IMPOSSIBLE = -1e6
LANES = 8


class Tables(NamedTuple):
    """A model for `scoring`. `logs` has a column for each class, and more to fill a vector."""

    offsets: np.ndarray
    origin: np.ndarray
    starts: np.ndarray
    logs: np.ndarray

    @staticmethod
    def of(offsets: np.ndarray, columns: list[np.ndarray]) -> "Tables":
        starts = np.cumsum([0, *(column.shape[1] for column in columns)])
        logs = np.zeros((starts[-1] + 1, len(offsets) + LANES - 1 & -LANES))
        logs[:-1, : len(offsets)] = np.maximum(np.hstack(columns), IMPOSSIBLE).T
        return Tables(offsets, np.empty(0), starts, logs)


class Mixed(NamedTuple):
    """`tables`, and normal densities whose `scales` and `heights` are 0 in nominal columns."""

    offsets: np.ndarray
    origin: np.ndarray
    tables: Tables
    means: np.ndarray
    scales: np.ndarray
    heights: np.ndarray


@inline
def place_of(starts: np.ndarray, j: int, value: float) -> int:
    """Return the row of the tables for a value of column j."""
    is_known = (value >= 0) & (value < starts[j + 1] - starts[j])
    code = int(value if is_known else 0)
    return simd.natural(starts[j] + code if is_known & (code == value) else starts[len(starts) - 1])


@fill_scores.register
def _fill_tables(model: Tables, rows: np.ndarray, start: int, count: int, space: Workspace) -> None:
    for r in range(count):
        row = rows[simd.natural(start + r)]
        for k in range(0, len(model.offsets), LANES):
            totals = simd.load_within(model.offsets, k, LANES)
            for j in range(len(row)):
                totals = totals + simd.load(
                    model.logs, (place_of(model.starts, j, row[j]), k), LANES
                )
            for lane in range(LANES):
                space.scores[k + lane, r] = simd.lane(totals, lane)


@fill_scores.register
def _fill_mixed(model: Mixed, rows: np.ndarray, start: int, count: int, space: Workspace) -> None:
    fill_scores(model.tables, rows, start, count, space)
    turn(rows, EVERY, start, count, model.origin, space.block)
    for r in range(0, whole_spans(count), SPAN):
        for k in range(len(model.offsets)):
            totals = simd.load(space.scores, (k, r), SPAN)
            for j in range(len(model.origin)):
                gaps = model.means[k, j] - simd.load(space.block, (j, r), SPAN)
                gaps = gaps * model.scales[k, j]
                terms = simd.fma(simd.minimum(gaps * gaps, 1e290), -0.5, model.heights[k, j])
                totals = totals + simd.where(gaps <= np.inf, terms, 0.0)
            simd.store(space.scores, (k, r), totals)


@kernel
def _survey(rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(0, rows.shape[1], LANES):
            values = simd.convert(simd.load_within(rows, (i, j), LANES), np.float64)
            flaws = simd.where(values < 0, 2.0, simd.absolute(values - simd.rint(values)))
            simd.store(out, (0, j), simd.maximum(values, simd.load(out, (0, j), LANES)))
            simd.store(out, (1, j), simd.maximum(flaws, simd.load(out, (1, j), LANES)))


def count_categories(rows: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return 1 more than the highest value of each column, or raise."""

    def work(part: slice) -> np.ndarray:
        out = np.full((2, rows.shape[1] + LANES), -1.0)
        _survey(rows[part], out)
        return out[:, : rows.shape[1]]

    peaks, flaws = np.max(map_rows(work, len(rows), 2 + 0.5 * rows.shape[1], n_jobs), axis=0)
    if flaws.max() > 1:
        raise ValueError(f"Negative values in data: column {flaws.argmax()} of X holds one.")
    if flaws.max() > 0:
        raise ValueError(f"Column {flaws.argmax()} of X holds fractions, which are no categories.")
    return peaks + 1


@kernel
def _count(
    rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(rows)):
        own, weight = out[simd.natural(codes[i])], weights[i] if len(weights) else 1.0
        for j in range(rows.shape[1]):
            own[place_of(starts, j, rows[i, j])] += weight


def tally(rows: np.ndarray, batch: Any, starts: np.ndarray) -> np.ndarray:
    """Return the weight of each class in each category, given where each column's start."""
    shape, cost = (batch.n_classes, starts[-1] + 1), 2 + rows.shape[1]

    def work(part: slice) -> np.ndarray:
        out = np.zeros(shape)
        for step, own in windows(rows, part, cost):
            _count(own, frozen(batch.codes[step]), batch.weights[step], starts, out)
        return out

    blocks = split(len(rows), cost, at_least=4 * shape[0] * shape[1] // rows.shape[1])
    return sum_blocks(work, blocks, batch.n_jobs)[:, :-1]
