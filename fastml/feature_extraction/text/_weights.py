"""The TF-IDF weights of rows of counts."""

from typing import Any

import numpy as np

from ..._core import simd
from ..._core.jit import kernel
from ..._core.memory import frozen

POWERS = {None: 0, "l1": 1, "l2": 2}


@kernel
def weigh(
    indices: np.ndarray, indptr: np.ndarray, rarities: np.ndarray, power: int, values: np.ndarray
) -> None:
    """Multiply `values` by any `rarities`, and give each row a norm of 1 unless `power` is 0."""
    for i in range(len(indptr) - 1):
        total = 0.0
        for at in range(simd.natural(indptr[i]), indptr[i + 1]):
            values[at] *= rarities[simd.natural(indices[at])] if len(rarities) else 1.0
            total += values[at] * values[at] if power == 2 else abs(values[at])
        size = np.sqrt(total) if power == 2 else total
        for at in range(simd.natural(indptr[i]), indptr[i + 1] if power and size else 0):
            values[at] /= size


def fitted_rarities(model: Any, n_terms: int) -> np.ndarray:
    """Return a model's `idf_`, or nothing if it uses none."""
    if not model.use_idf:
        return frozen(np.empty(0))
    if (rarities := np.ascontiguousarray(model.idf_, float)).shape != (n_terms,):
        raise ValueError(f"idf_ has shape {rarities.shape}, but there are {n_terms} terms.")
    return frozen(rarities)
