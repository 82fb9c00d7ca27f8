"""Turning neighbours into predictions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import as_numbers
from .._core.blocks import map_blocks
from .._core.jit import inline, kernel
from .._core.rows import Rows, row_window
from .._distance.collectors import Found
from .._distance.search import Index, nearest, own_offset, search_block


class Ballots(NamedTuple):
    """Each query's neighbours, and the weight of each one's say."""

    indices: np.ndarray
    weights: np.ndarray


@inline
def _total_weight(ballots: Ballots, query: int) -> float:
    total = 0.0
    for j in range(ballots.weights.shape[1]):
        total += ballots.weights[query, j]
    return total


@kernel
def winning_classes(
    ballots: Ballots, codes: np.ndarray, tally: np.ndarray, out: np.ndarray
) -> None:
    """Set `out` to each query's heaviest class, the lowest of equals. `tally` is zeros."""
    for query in range(len(out)):
        for j in range(ballots.indices.shape[1]):
            tally[codes[ballots.indices[query, j]]] += ballots.weights[query, j]
        winner, most = 0, 0.0
        for j in range(ballots.indices.shape[1]):
            code = codes[ballots.indices[query, j]]
            if (tally[code] > most) | ((tally[code] == most) & (code < winner)):
                winner, most = code, tally[code]
            tally[code] = 0.0
        out[query] = winner


@kernel
def class_shares(ballots: Ballots, codes: np.ndarray, out: np.ndarray) -> None:
    """Set the zeros `out` to each class's share of each query's weight."""
    for query in range(len(out)):
        for j in range(ballots.indices.shape[1]):
            out[query, codes[ballots.indices[query, j]]] += ballots.weights[query, j]
        total = _total_weight(ballots, query)
        for code in range(out.shape[1]):
            out[query, code] /= total


@kernel
def mean_values(ballots: Ballots, values: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to the weighted mean of each query's neighbours' `values`."""
    for query in range(len(out)):
        total = _total_weight(ballots, query)
        for output in range(out.shape[1]):
            weighted = 0.0
            for j in range(ballots.indices.shape[1]):
                weighted += ballots.weights[query, j] * values[ballots.indices[query, j], output]
            out[query, output] = weighted / total


def _built_in_weights(rule: str | None, distances: np.ndarray) -> np.ndarray:
    weights = np.ones_like(distances)
    if rule == "distance":
        # Relative to the nearest, so that exact matches leave no weight to the rest.
        np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
    return weights


def _custom_weights(rule: Callable[..., Any], distances: np.ndarray) -> np.ndarray:
    weights = np.array(as_numbers(rule(distances), "weights"), np.float64, order="C")
    if weights.shape != distances.shape:
        raise ValueError(f"weights returned shape {weights.shape}, not {distances.shape}.")
    if not (weights >= 0).all():
        raise ValueError("weights returned a value that is negative or NaN.")
    heaviest = weights.max(axis=1, keepdims=True)
    if not heaviest.all():
        raise ValueError("weights returned zero for all the neighbors of some sample.")
    # Infinite weights, as 1 / distance gives to exact matches, share the whole say.
    return np.divide(weights, heaviest, out=np.ones_like(weights), where=weights < heaviest)


class Poll(NamedTuple):
    """The queries of one prediction, and how their neighbours are found and weighed."""

    source: Index
    queries: Rows
    is_training: bool
    k: int
    weights: Any
    n_jobs: int | None
    # The neighbours, if they have been found elsewhere.
    found: Found | None = None

    def run(self, count: Callable[[slice, Ballots], None]) -> None:
        """Call `count` with each block of queries and its ballots."""
        index, queries, is_training, k, rule, n_jobs, known = self
        if callable(rule) or known:
            distances, indices = known or nearest(index, queries, k, is_training, n_jobs)
            weigh: Any = _custom_weights if callable(rule) else _built_in_weights
            count(slice(None), Ballots(indices, weigh(rule, distances)))
            return

        def poll(block: slice) -> None:
            found = Found.empty(block.stop - block.start, k)
            own = own_offset(block, is_training)
            search_block(index, row_window(queries, block), own, n_jobs, found)
            count(block, Ballots(found.indices, _built_in_weights(rule, found.distances)))

        map_blocks(poll, index.blocks(queries.shape[0], k), n_jobs)
