"""A Gaussian mixture and its data, as EM sees them. The caller holds BLAS to one thread."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import cluster
from .._core.memory import frozen
from .._core.rows import Rows
from .._core.sharding.drawing import Draw
from .._core.sharding.reading import Part, Sharded
from .._core.sharding.shards import Whole
from .._linalg.spread import Spread
from ._parameters import KINDS, Parameters
from ._sample import Sample, at_random, by_cluster, filled, medians, undivided
from ._statistics import moments_shape
from ._update import best_parameters

_FLOOR = 1e-6


class Statistics(NamedTuple):
    """Moments as `_statistics.py` describes them, and the means that they are taken about."""

    centres: np.ndarray
    moments: np.ndarray


def _checked(fills: np.ndarray) -> np.ndarray:
    if np.isnan(fills).any():
        raise ValueError(f"Column {np.isnan(fills).argmax()} of X is all NaN. Drop it.")
    return fills


def _part_medians(part: Part) -> np.ndarray:
    return medians(part.rows, part.weights)


def _filled_part(part: Part, fills: np.ndarray | None) -> Part:
    return part._replace(rows=filled(part.rows, fills))


def _draw(sample: Sample, count: int, seed: int) -> Draw:
    return Draw.of(sample.filled(), sample.weights, count, (seed, sample.number))


class Gaussians:
    """Rows here, or `Sharded`. `filled` are the same without gaps."""

    def __init__(
        self, rows: Rows, weights: Any, has_gaps: bool, kind: str, reg_covar: float | None,
        n_jobs: int | None,
    ) -> None:  # fmt: skip
        self.dtype = rows.dtype
        self._kind, self._weights, self._n_jobs, fills = kind, weights, n_jobs, None
        if isinstance(rows, Sharded):
            if has_gaps:
                fills = _checked(medians(np.array(rows.shards.map(_part_medians)), np.empty(0)))
            self._samples: Any = rows.derive(Sample.of_part, fills).held_if_small().shards
            self.filled = rows.derive(_filled_part, fills)
        else:
            fills = _checked(medians(rows, weights)) if has_gaps else None
            self._samples = Whole(Sample(rows, weights, fills, n_jobs))
            self.filled = filled(rows, fills)
        columns = self._samples.reduce(Sample.columns, Spread.merged)
        ((self.total,),), (self.mean,), (squares,) = columns
        self.sizes = columns.sizes()
        variances = (squares.mean() if kind == "spherical" else squares) / self.total
        # A constant column cannot be swamped.
        floors = _FLOOR * np.where(variances > 0, np.minimum(variances, 1), 1)
        self._floors = np.full(rows.shape[1], floors if reg_covar is None else reg_covar, float)

    def expect(
        self, parameters: Parameters, draws: Any = (), power: float = 1
    ) -> tuple[Statistics, float]:
        """Return the expected statistics, and the mean log-likelihood.

        `draws` are how many to make for each row, and a seed. Densities are taken to a `power`.
        """
        model = parameters.densities()
        if power != 1:
            model = model._replace(
                offsets=frozen(model.offsets * power), scales=frozen(model.scales * power**0.5)
            )
        total = self._samples.sum(Sample.expect, model, *draws)
        moments = total[:-1].reshape(moments_shape(model))
        return Statistics(model.means, moments), total[-1] / self.total

    def maximise(self, statistics: Statistics) -> Parameters:
        """Return the parameters that are best for some statistics."""
        return best_parameters(self._kind, *statistics, self._floors)

    def covariance(self) -> Any:
        """Return the sample covariance of all rows, in the shape of one component's."""
        statistics = self._statistics(self._samples, self.mean[None], undivided)
        # A trace of the floors keeps it definite if columns are constant, or made of others.
        whole = best_parameters(self._kind, *statistics, 1e-6 * self._floors)
        own = whole.covariances if self._kind == "tied" else whole.covariances[0]
        return own * (self.total / (self.total - 1) if self.total > 1 else 1)

    def _statistics(self, samples: Any, centres: np.ndarray, sharing: Any) -> Statistics:
        is_full, (count, width) = self._kind in KINDS[:2], centres.shape
        moments = samples.sum(Sample.moments, is_full, centres, sharing)
        shape = (width + 1, width + 1) if is_full else (3, width)
        return Statistics(centres.astype(float), moments.reshape(count, *shape))

    def _drawn_rows(self, count: int, random: Any) -> np.ndarray:
        if isinstance(self.filled, Sharded):
            drawn = self._samples.reduce(_draw, Draw.merged, count, random.randint(2**31 - 1)).rows
            return np.resize(drawn, (count, drawn.shape[1]))
        weights = self._weights
        is_counted = np.count_nonzero(weights) >= count and weights.min() < weights.max()
        chances = weights / weights.sum() if is_counted else None
        return self.filled[random.choice(len(weights), count, False, chances)]

    def first_statistics(self, method: str, count: int, random: Any) -> Statistics:
        """Return what one of `init_params` makes of the rows."""
        samples = self._samples
        sharing: Any
        if method == "random":
            source = random if isinstance(samples, Whole) else int(random.randint(2**31 - 1))
            centres, sharing = np.tile(self.mean, (count, 1)), partial(at_random, count, source)
        elif method == "random_from_data":
            centres, sharing = self._drawn_rows(count, random), lambda _: np.eye(count)
            samples = Whole(Sample(centres, np.ones(count), None, 1))
        else:
            is_brief: Any = {"tol": 1e300} if method == "k-means++" else {}
            means = cluster.KMeans(
                count, n_init=1, random_state=random, n_jobs=self._n_jobs, **is_brief
            )
            means.fit(self.filled, sample_weight=self._weights)
            centres, sharing = means.cluster_centers_, partial(by_cluster, means)
        return self._statistics(samples, centres, sharing)
