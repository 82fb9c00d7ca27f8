"""The Gaussian mixture estimator."""

from typing import Any

import numpy as np

from .._core.blas import serial_blas
from .._core.blocks import map_blocks
from .._core.parameters import check_choice, refuse
from .._core.schema import Schema
from .._core.sharding.answering import row_wise
from ._base import Likeliest
from ._em import Step
from ._gaps import Posterior
from ._gaussians import Gaussians
from ._normal import NormalMixture
from ._parameters import Parameters, covariance_shape, fitted_parameters, roots_of, squared
from ._steps import STEPS


class GaussianMixture(NormalMixture, Likeliest):
    """A mixture of normal distributions, fitted by EM. X may have missing values.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
    tol : float, default=1e-3
        It ends when the mean log-likelihood changes by less.
    reg_covar : float, default=None
        What is added to each variance. None is 1e-6, or that share of a column's variance if
        that is less.
    max_iter : int, default=100
    n_init : int, default=1
        The number of starts, of which the likeliest is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        "k-means++" is the first step of k-means.
    weights_init, means_init, precisions_init : array-like, default=None
    random_state : int, RandomState or None, default=None
    warm_start : bool, default=False
        Whether to go on from the last fit.
    verbose : int, default=0
        Whether to draw a progress bar.
    verbose_interval : unused
    algorithm : str, default="em"
        The kind of step: "em", "annealed", "monte_carlo", "overrelaxed", "generalised", "ecm" or
        "ecme". The manual says what each is for.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
        Rows are scored by `weights_`, `means_` and `precisions_cholesky_`.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.mixture import GaussianMixture
    >>> X = [[0, 0], [1, 1], [2, 0], [1, -1], [20, 9], [21, 10], [22, 9], [21, 8]]
    >>> model = GaussianMixture(2, random_state=0).fit(X)
    >>> model.impute([[21, float("nan")]]).round(3).tolist()
    [[21.0, 9.0]]
    """

    weights_init: Any
    means_init: Any
    precisions_init: Any
    # Pickles from before this parameter lack it.
    algorithm: str = "em"

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        algorithm: str = "em",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _given(self, width: int) -> dict[str, np.ndarray]:
        """Return the fields of `Parameters` that the user gave."""
        k, kind = self.n_components, self.covariance_type
        shapes, given = (
            {"weights": (k,), "means": (k, width), "precisions": covariance_shape(kind, k, width)},
            {},
        )
        for name, shape in shapes.items():
            if getattr(self, f"{name}_init") is not None:
                given[name] = self._array(f"{name}_init", shape)
        if "weights" in given and not (
            given["weights"].min() >= 0 and abs(given["weights"].sum() - 1) < 1e-6
        ):
            raise refuse("weights_init", self.weights_init, "shares that sum to 1")
        if "precisions" in given:
            try:
                given["covariances"] = squared(kind, roots_of(kind, given.pop("precisions")))
            except ValueError:
                raise refuse("precisions_init", self.precisions_init, "positive definite") from None
            given["roots"] = roots_of(kind, given["covariances"])
        return given

    def _read_model(self, X: Any, sample_weight: Any) -> tuple[Gaussians, Schema]:
        check_choice("algorithm", self.algorithm, STEPS)
        return self._read_gaussians(X, sample_weight)

    def _start(self, model: Gaussians, random: Any) -> Parameters:
        given: Any = self._given(len(model.mean))
        if len(given) == 4:
            return Parameters(self.covariance_type, **given)
        statistics = model.first_statistics(self.init_params, self.n_components, random)
        return model.maximise(statistics)._replace(**given)

    def _resume(self, model: Gaussians) -> Parameters:
        return fitted_parameters(self)

    def _new_step(self, model: Gaussians, random: Any) -> Step:
        return STEPS[self.algorithm](model, random)

    def _count_free(self) -> int:
        return fitted_parameters(self).count_free()

    @row_wise
    def impute(self, X: Any) -> np.ndarray:
        """Return X as an array, with each missing value at its expectation given the others."""
        (rows, blocks), model = self._read_rows(X), fitted_parameters(self).densities()
        out = rows.copy()

        def work(picks: np.ndarray) -> None:
            own = rows[picks]
            out[picks] = np.where(np.isnan(own), Posterior(model, own).imputed(), own)

        with serial_blas():
            map_blocks(work, blocks, self.n_jobs)
        return out
