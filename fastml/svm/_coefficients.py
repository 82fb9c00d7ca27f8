"""From scikit-learn's layout of dual coefficients to what predictors take."""

import math
from typing import Any

import numpy as np

from .._core.memory import require_memory
from .._core.rows import Csr, Rows, make_csr, row_window, to_scipy
from .._distance.kernels import Linear
from .._linalg.products import linear_scores
from ._predictor import Expansion
from ._smo import Solution


def factors_of(duals: np.ndarray, counts: np.ndarray) -> Csr:
    """Return `dual_coef_` with a row for each vector, and a column for each machine.

    Row r of `duals` is against class r if that is below the vector's own, and else against r + 1.
    Machines are numbered as `combinations` lists the pairs.
    """
    n_classes = len(duals) + 1
    vectors, others = duals.T.nonzero()
    own = np.arange(len(counts)).repeat(counts)[vectors]
    low, high = np.minimum(own, others), np.maximum(own, others + 1)
    pairs = low * (2 * n_classes - low - 1) // 2 + high - low - 1
    starts = vectors.searchsorted(np.arange(duals.shape[1] + 1))
    shape = duals.shape[1], math.comb(n_classes, 2)
    return make_csr(duals[others, vectors], pairs, starts, shape)


def _weights_of(vectors: Rows, factors: Csr) -> np.ndarray:
    n_bytes = 8 * vectors.shape[1] * factors.shape[1]
    require_memory(n_bytes, "The weights of the machines", "Use LinearSVC.")
    if isinstance(vectors, Csr):
        return (to_scipy(factors).T @ to_scipy(vectors)).toarray(order="C")
    # Each machine's factors sum to 0, so any origin will do, and a near one loses no digits.
    return to_scipy(factors).T @ (vectors - vectors[:1].astype(np.float64))


def hyperplanes(vectors: Rows, found: dict[str, Any], solutions: list[Solution]) -> dict[str, Any]:
    """Return the `_weights` and `_intercepts` of machines with a linear kernel."""
    factors = factors_of(found["_duals"], found["_counts"])
    weights, offsets = _weights_of(vectors, factors), np.zeros(len(solutions))
    if vectors.shape[0] and any(solution.weights is None for solution in solutions):
        # What the intercepts gain when `Linear` gives way to the dot product.
        first = row_window(vectors, slice(0, 1))
        sums = Expansion(Linear(), vectors, factors).sums(first)[:, 0]
        offsets = linear_scores(first, -weights, sums, 1)[0]
    sign = -1 if len(found["_counts"]) == 2 else 1
    for k, solution in enumerate(solutions):
        if solution.weights is not None:
            weights[k], offsets[k] = sign * solution.weights, 0
    return {"_weights": weights, "_intercepts": found["_intercepts"] + offsets}
