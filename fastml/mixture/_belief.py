"""The posterior of a Gaussian mixture with conjugate priors, in scikit-learn's layout."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, digamma, gammaln

from ._parameters import Parameters, fitted_parameters


class Belief(NamedTuple):
    """The posterior. `concentration` is an array, or for a Dirichlet process a pair."""

    normals: Parameters
    concentration: Any
    mean_precision: np.ndarray
    freedom: Any

    def _halves(self) -> np.ndarray:
        return (np.reshape(self.freedom, (-1, 1)) - np.arange(self.normals.means.shape[1])) / 2

    def parameters(self) -> Parameters:
        """Return what scores each component's expected log-density."""
        if isinstance(self.concentration, tuple):
            taken, left = (
                digamma(own) - digamma(sum(self.concentration)) for own in self.concentration
            )
            logs = taken + np.append(0, left.cumsum()[:-1])
        else:
            logs = digamma(self.concentration) - digamma(self.concentration.sum())
        width = self.normals.means.shape[1]
        spreads = digamma(self._halves()).sum(axis=1) + width * np.log(2 / self.freedom)
        lifts = logs + (spreads - width / self.mean_precision) / 2
        return self.normals._replace(weights=np.ones(len(lifts)), lifts=lifts)

    def mean_weights(self) -> np.ndarray:
        if not isinstance(self.concentration, tuple):
            return self.concentration / self.concentration.sum()
        taken, left = (own / sum(self.concentration) for own in self.concentration)
        weights = taken * np.append(1, left.cumprod()[:-1])
        return weights / weights.sum()

    def log_normaliser(self) -> float:
        """Return the terms of the bound that the posterior's own normalising constants give."""
        normals, width = self.normals, self.normals.means.shape[1]
        peaks = normals._replace(weights=np.ones(len(normals.means))).densities().offsets
        logs = peaks + width / 2 * np.log(4 * np.pi / self.freedom)
        total = np.sum(self.freedom * logs + gammaln(self._halves()).sum(axis=1))
        if isinstance(self.concentration, tuple):
            total += betaln(*self.concentration).sum()
        else:
            total += gammaln(self.concentration).sum() - gammaln(self.concentration.sum())
        return float(total - width / 2 * np.log(self.mean_precision).sum())


def fitted_belief(model: Any) -> Belief:
    """Return a model's fitted arrays as they are now, so that edits take effect."""
    normals = fitted_parameters(model)
    return Belief(
        normals, model.weight_concentration_, model.mean_precision_, model.degrees_of_freedom_
    )
