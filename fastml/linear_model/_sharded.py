"""The logistic likelihood of rows that lie on Dask: sums of their parts' own."""

import copy
from typing import Any

import numpy as np

from .._core.sharding.reading import Part, Sharded
from .._core.sharding.shards import add_pairs
from .._linalg.factor import Data, already_checked
from .._linalg.moments import NO_TARGETS, is_narrow
from .._linalg.sharded import ShardedData
from .._linalg.spread import Spread
from .._linalg.turned import EQUAL
from ._likelihood import Likelihood


def _of_part(part: Part, places: np.ndarray, factors: np.ndarray, *terms: Any) -> Likelihood:
    weights = part.weights
    if (factors != 1).any():
        weights = factors[part.y] * (weights if len(weights) else 1)
    return Likelihood(part.rows, places[part.y], weights, *terms)


class ShardedLikelihood(Likelihood):
    """`factors` are the weights of the classes, of which those with 0 are left out."""

    def __init__(self, parts: Sharded, factors: np.ndarray, has_intercept: bool) -> None:
        is_kept, width = factors > 0, parts.shape[1]
        self.n_classes, self.has_intercept = int(is_kept.sum()), has_intercept
        self.shape = 1 if self.n_classes == 2 else self.n_classes, width + 1
        is_shifted = has_intercept and (is_narrow(parts) or not parts.is_sparse)
        self.origin = parts.typical if is_shifted else np.zeros(width)
        self.cost = 8 + parts.n_stored * (0.6 + 0.045 * self.shape[0])
        self._totals = (parts.class_totals * factors)[is_kept]
        terms = self.n_classes, has_intercept, 1, self.origin
        places = np.maximum(is_kept.cumsum() - 1, 0)
        self.rows = parts.derive(_of_part, places, factors, *terms).held_if_small()
        self.repays_samples = self.rows.shards.is_held

    def sample(self, stride: int) -> Likelihood:
        if stride == 1:
            return self
        part = copy.copy(self)
        part.rows = self.rows.derive(Likelihood.sample, stride)
        return part

    def class_totals(self) -> np.ndarray:
        return self._totals

    def evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        return self.rows.shards.reduce(Likelihood.evaluate, add_pairs, parameters)

    def bent_data(self, parameters: np.ndarray, columns: np.ndarray | None = None) -> Data:
        rows = self.rows.derive(Likelihood.bent_data, parameters, columns)
        if columns is not None:
            rows = rows._replace(shape=(rows.shape[0], len(columns)), typical=rows.typical[columns])
        return ShardedData(rows, EQUAL, 1, already_checked, NO_TARGETS, self.has_intercept)

    def bent_spread(self, parameters: np.ndarray) -> Spread:
        return self.rows.shards.reduce(Likelihood.bent_spread, Spread.merged, parameters)

    def shared_curvature(self, parameters: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        return self.rows.shards.sum(Likelihood.shared_curvature, parameters, dtype)

    def curvature(self, parameters: np.ndarray) -> np.ndarray:
        return self.rows.shards.sum(Likelihood.curvature, parameters)
