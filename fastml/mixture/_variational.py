"""Variational EM for a Gaussian mixture with conjugate priors (Bishop, 2006, section 10.2)."""

from typing import Any, NamedTuple

import numpy as np

from ._belief import Belief
from ._em import Step
from ._gaussians import Gaussians, Statistics
from ._parameters import Parameters, gap_squares, roots_of

# What an empty component weighs.
_LEAST = 10 * np.finfo(float).eps


class Priors(NamedTuple):
    """With `breaks_sticks` the weights have a Dirichlet process, and else a Dirichlet law."""

    breaks_sticks: bool
    concentration: float
    mean_precision: float
    mean: np.ndarray
    freedom: float
    covariance: Any


class Variational:
    """A Gaussian mixture's data, and priors."""

    def __init__(self, data: Gaussians, priors: Priors) -> None:
        self.data, self.priors = data, priors

    def believe(self, statistics: Statistics) -> Belief:
        """Return the posterior that some expected statistics give."""
        priors, best = self.priors, self.data.maximise(statistics)
        counts = statistics.moments[:, -1, -1] + _LEAST
        concentration: Any = priors.concentration + counts
        if priors.breaks_sticks:
            later = np.append(counts[::-1].cumsum()[-2::-1], 0)
            concentration = 1 + counts, priors.concentration + later
        precisions, gaps = priors.mean_precision + counts, best.means - priors.mean
        pulls = priors.mean_precision / precisions
        squares = gap_squares(best.kind, gaps)
        scatters = (counts * (best.covariances + (pulls * squares.T).T).T).T
        freedom: Any = priors.freedom + counts
        if best.kind == "tied":
            scatters, freedom = scatters.mean(axis=0), freedom.mean()
        covariances = ((priors.covariance + scatters).T / freedom).T
        means = best.means - pulls[:, None] * gaps
        normals = best._replace(
            means=means, covariances=covariances, roots=roots_of(best.kind, covariances)
        )
        return Belief(normals, concentration, precisions, freedom)


def _expected_score(parameters: Parameters, statistics: Statistics) -> float:
    """Return the sum over rows and components of each share times its score."""
    model, moments = parameters.densities(), statistics.moments
    if model.scales.ndim == 2:
        squares = np.vdot(model.scales**2, moments[:, 0])
    else:
        lower = np.tril(moments[:, :-1, :-1])
        squares = np.vdot(model.scales @ (lower + np.tril(lower, -1).swapaxes(1, 2)), model.scales)
    return float(model.offsets @ moments[:, -1, -1] - squares / 2)


class VariationalStep(Step):
    """Its bound is a sum over the rows, less a constant, and is that of the new belief."""

    def __call__(self, belief: Belief) -> tuple[Belief, float]:
        statistics, mean = self.model.data.expect(parameters := belief.parameters())
        entropy = mean * self.model.data.total - _expected_score(parameters, statistics)
        found = self.model.believe(statistics)
        return found, entropy + found.log_normaliser()
