"""The decision values of fitted kernel machines, and the votes of one-vs-one pairs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import map_blocks
from .._core.jit import inline, kernel
from .._core.memory import frozen
from .._core.parameters import check_choice
from .._core.rows import Csr, Rows, as_dense, make_csr, row_window, to_scipy
from .._distance.kernel_sums import query_blocks, sums_at, value_cost
from .._distance.kernels import Kernel, Rbf, SingleRbf
from .._linalg.products import linear_scores, product_cost


def is_by_pair(model: Any) -> bool:
    """Tell whether a classifier's decision values are those of its pairs of classes."""
    shape = check_choice("decision_function_shape", model.decision_function_shape, ("ovr", "ovo"))
    return shape == "ovo"


def check_ties(model: Any) -> None:
    """Raise if a classifier is to break ties by values of classes, which it does not give."""
    if is_by_pair(model) and model.break_ties:
        raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")


def stored_vectors(model: Any) -> Rows:
    """Return a model's support vectors."""
    model._check_fitted()
    vectors = model._vectors
    return make_csr(*vectors) if isinstance(vectors, tuple) else frozen(vectors)


class Expansion(NamedTuple):
    """Sums over support vectors. `factors` has a row for each, and a column for each machine."""

    rule: Kernel
    vectors: Rows
    factors: Csr

    def cost(self, queries: Rows) -> float:
        return self.vectors.shape[0] * value_cost(self.rule, self.vectors) + 20

    def sums(self, queries: Rows) -> np.ndarray:
        """Return a row for each machine. It may have spare columns after those of the queries."""
        rule, vectors = self.rule, self.vectors
        if isinstance(rule, SingleRbf) and queries.dtype != np.float32:
            rule = Rbf(rule.rate)
        return sums_at(rule, queries, vectors, self.factors)


class Hyperplanes(NamedTuple):
    """Machines with a linear kernel."""

    weights: np.ndarray

    def cost(self, queries: Rows) -> float:
        return len(self.weights) * product_cost(queries)

    def sums(self, queries: Rows) -> np.ndarray:
        return linear_scores(queries, self.weights, np.zeros(len(self.weights)), 1).T.copy()


class Columns(NamedTuple):
    """Machines whose queries are kernel values against all training rows."""

    support: np.ndarray
    factors: Csr

    def cost(self, queries: Rows) -> float:
        return 2 * len(self.support) + len(self.factors.data) + 1

    def sums(self, queries: Rows) -> np.ndarray:
        return to_scipy(self.factors).T @ as_dense(queries).T[self.support]


@kernel
def _tally(values: np.ndarray, intercepts: np.ndarray, votes: np.ndarray, sums: np.ndarray) -> None:
    pair = 0
    for first in range(len(votes)):
        for second in range(first + 1, len(votes)):
            own, intercept = values[pair], intercepts[pair]
            for i in range(votes.shape[1]):
                value = own[i] + intercept
                votes[first, i] += value > 0
                votes[second, i] += value <= 0
                sums[first, i] += value
                sums[second, i] -= value
            pair += 1


@inline
def with_confidence(votes: Any, sums: Any) -> Any:
    """Return a class's votes, plus under a third for its summed values."""
    return votes + sums / (3 * (abs(sums) + 1))


class Machines(NamedTuple):
    """One machine, or one for each pair of classes."""

    model: Expansion | Hyperplanes | Columns
    intercepts: np.ndarray

    def _map(self, finish: Callable[[np.ndarray, int], Any], rows: Rows, n_jobs: Any) -> np.ndarray:
        vectors, cost = getattr(self.model, "vectors", rows), self.model.cost(rows)
        blocks = query_blocks(rows, vectors, len(self.intercepts), cost)

        def work(block: slice) -> np.ndarray:
            return finish(self.model.sums(row_window(rows, block)), block.stop - block.start)

        return np.concatenate(map_blocks(work, blocks, n_jobs))

    def values(self, rows: Rows, n_jobs: int | None) -> np.ndarray:
        """Return each machine's decision value for each row."""
        return self._map(lambda sums, n: sums[:, :n].T + self.intercepts, rows, n_jobs)

    def votes(self, rows: Rows, n_classes: int, breaks_ties: bool, n_jobs: Any) -> np.ndarray:
        """Return each class's wins."""

        def count(values: np.ndarray, n_rows: int) -> np.ndarray:
            votes, sums = np.zeros((2, n_classes, n_rows))
            _tally(values, self.intercepts, votes, sums)
            return (with_confidence(votes, sums) if breaks_ties else votes).T

        return self._map(count, rows, n_jobs)
