"""The variants of EM for Gaussian mixtures. Each changes the E step, the M step or what follows."""

from typing import Any

import numpy as np

from ._em import Step
from ._parameters import KINDS, Parameters, gap_squares, roots_of


def _with_covariances(parameters: Parameters, covariances: np.ndarray) -> Parameters:
    return parameters._replace(
        covariances=covariances, roots=roots_of(parameters.kind, covariances)
    )


def _covariances_about(best: Parameters, means: np.ndarray) -> np.ndarray:
    """Return the covariances that are best for the statistics of `best`, given other means."""
    squares = gap_squares(best.kind, best.means - means)
    return best.covariances + (
        np.tensordot(best.weights, squares, 1) if best.kind == "tied" else squares
    )


class Annealed(Step):
    """Shares from densities to a power that rises to 1 (Ueda and Nakano, 1998).

    Components that have merged in the heat are nudged, so that they can part as it cools.
    """

    _GROWTH, _NUDGE = 1.005, 0.1
    power = 0.8

    def __call__(self, parameters: Parameters) -> tuple[Parameters, float]:
        self.is_ready = self.power == 1
        if self.is_ready:
            return super().__call__(parameters)
        found = self.model.maximise(self.model.expect(parameters, power=self.power)[0])
        self.power = min(self.power * self._GROWTH, 1)
        nudges = self._NUDGE * found.deviations() * self.random.standard_normal(found.means.shape)
        return found._replace(means=found.means + nudges), self.model.expect(parameters)[1]


class MonteCarlo(Step):
    """Shares from draws of each row's component, one more each time (Wei and Tanner, 1990)."""

    n_draws = 0

    def __call__(self, parameters: Parameters) -> tuple[Parameters, float]:
        self.n_draws += 1
        draws = self.n_draws, int(self.random.randint(2**31 - 1))
        statistics, bound = self.model.expect(parameters, draws)
        return self.model.maximise(statistics), bound


def _beyond(old: Parameters, new: Parameters, stride: float) -> Parameters:
    """Return the point at `stride` times a step. What must be positive moves in its logarithm."""

    def geometric(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return after * (after / np.maximum(before, 1e-300)).clip(0.1, 10) ** (stride - 1)

    weights, means = (
        geometric(old.weights, new.weights),
        old.means + stride * (new.means - old.means),
    )
    if new.kind in KINDS[2:]:
        roots = geometric(old.roots, new.roots)
    else:
        roots, places = old.roots + stride * (new.roots - old.roots), np.arange(means.shape[1])
        roots[..., places, places] = geometric(
            *(own.roots[..., places, places] for own in (old, new))
        )
    return new._replace(weights=weights / weights.sum(), means=means, roots=roots)


class Overrelaxed(Step):
    """Ever longer steps, but back to EM's own if one loses (Salakhutdinov and Roweis, 2003)."""

    _GROWTH, _LONGEST = 1.4, 30.0
    _stride, _bound = 1.0, -np.inf
    _leap: Any = None

    def __call__(self, parameters: Parameters) -> tuple[Parameters, float]:
        origin = self._leap or parameters
        statistics, bound = self.model.expect(origin)
        if self._leap and not bound >= self._bound:
            origin, self._stride = parameters, 1.0
            statistics, bound = self.model.expect(origin)
        found, self._stride = (
            self.model.maximise(statistics),
            min(self._stride * self._GROWTH, self._LONGEST),
        )
        self._leap, self._bound = _beyond(origin, found, self._stride), bound
        return found, bound


class Generalised(Step):
    """A partial M step: half of the way, which still gains."""

    def __call__(self, parameters: Parameters) -> tuple[Parameters, float]:
        best, bound = super().__call__(parameters)
        means = (parameters.means + best.means) / 2
        found = best._replace(weights=(parameters.weights + best.weights) / 2, means=means)
        return _with_covariances(
            found, (parameters.covariances + _covariances_about(best, means)) / 2
        ), bound


class Conditional(Step):
    """ECM: the best covariances for the old means, and then the rest (Meng and Rubin, 1993)."""

    def __call__(self, parameters: Parameters) -> tuple[Parameters, float]:
        best, bound = super().__call__(parameters)
        return _with_covariances(best, _covariances_about(best, parameters.means)), bound


class Either(Conditional):
    """ECME: then the weights that are best for the likelihood itself (Liu and Rubin, 1994)."""

    _MOST_PASSES, _SETTLED = 50, 1e-6

    def __call__(self, parameters: Parameters) -> tuple[Parameters, float]:
        found, bound = super().__call__(parameters)
        for _ in range(self._MOST_PASSES):
            totals = self.model.expect(found)[0].moments[:, -1, -1]
            weights = np.maximum(totals / totals.sum(), 1e-150)
            found, change = found._replace(weights=weights), np.abs(weights - found.weights).max()
            if change < self._SETTLED:
                break
        return found, bound


STEPS: dict[str, type[Step]] = {
    "em": Step,
    "annealed": Annealed,
    "monte_carlo": MonteCarlo,
    "overrelaxed": Overrelaxed,
    "generalised": Generalised,
    "ecm": Conditional,
    "ecme": Either,
}
