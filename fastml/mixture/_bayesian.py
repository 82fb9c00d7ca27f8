"""The Bayesian Gaussian mixture estimator."""

from typing import Any

import numpy as np

from .._core.parameters import check_choice, check_real, refuse
from .._core.schema import Schema
from ._belief import Belief, fitted_belief
from ._em import Step
from ._gaussians import Gaussians
from ._normal import NormalMixture
from ._parameters import KINDS, Parameters, covariance_shape, roots_of
from ._variational import Priors, Variational, VariationalStep

_TYPES = "dirichlet_process", "dirichlet_distribution"


class BayesianGaussianMixture(NormalMixture):
    """A Gaussian mixture with priors, by variational EM. Components that it does not need fade.

    Parameters
    ----------
    n_components : int, default=1
        The most components.
    weight_concentration_prior_type : str, default="dirichlet_process"
        Or "dirichlet_distribution".
    weight_concentration_prior : float, default=None
        Lower favours fewer components. None is 1 over `n_components`.
    mean_precision_prior : float, default=None
        How many rows `mean_prior` counts as. None is 1.
    mean_prior : array-like of shape (n_features,), default=None
        None is the mean of X.
    degrees_of_freedom_prior : float, default=None
        How many rows `covariance_prior` counts as. None is the number of features.
    covariance_prior : float or array-like, default=None
        In the shape of one component's covariance. None is that of X.
    tol : float, default=1e-3
        It ends when the lower bound, a sum over the rows, changes by less.
    covariance_type, reg_covar, max_iter, n_init, init_params, random_state
        As in `GaussianMixture`.
    warm_start, verbose, verbose_interval, n_jobs
        As in `GaussianMixture`.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
    weight_concentration_, mean_precision_, degrees_of_freedom_
        The rest of the posterior. The priors are attributes too, as they were used.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> from fastml.mixture import BayesianGaussianMixture
    >>> X = np.random.default_rng(0).normal([[0, 0], [9, 9]] * 100)
    >>> model = BayesianGaussianMixture(n_components=6, random_state=0).fit(X)
    >>> int((model.weights_ > 0.05).sum())
    2
    """

    _takes_gaps = False
    weight_concentration_prior_type: str

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _number(self, name: str, default: float, above: float = 0) -> float:
        if (value := getattr(self, name)) is None:
            return default
        if not above < check_real(name, value) < np.inf:
            raise refuse(name, value, f"finite and above {above}")
        return float(value)

    def _covariance_prior(self, data: Gaussians) -> Any:
        kind = "tied" if self.covariance_type in KINDS[:2] else self.covariance_type
        if vars(self)["covariance_prior"] is None:
            return data.covariance()
        prior = self._array(
            "covariance_prior", covariance_shape(kind, 1, len(data.mean))[kind != "tied" :]
        )
        try:
            roots_of(kind, prior)
        except ValueError:
            raise refuse("covariance_prior", prior, "positive definite") from None
        return prior[()]

    def _read_model(self, X: Any, sample_weight: Any) -> tuple[Variational, Schema]:
        kind = check_choice(
            "weight_concentration_prior_type", self.weight_concentration_prior_type, _TYPES
        )
        data, schema = self._read_gaussians(X, sample_weight)
        priors = Priors(
            kind == _TYPES[0],
            self._number("weight_concentration_prior", 1 / self.n_components),
            self._number("mean_precision_prior", 1.0),
            data.mean
            if vars(self)["mean_prior"] is None
            else self._array("mean_prior", (schema.width,)),
            self._number("degrees_of_freedom_prior", schema.width, schema.width - 1),
            self._covariance_prior(data),
        )
        return Variational(data, priors), schema

    def _start(self, model: Variational, random: Any) -> Belief:
        return model.believe(
            model.data.first_statistics(self.init_params, self.n_components, random)
        )

    def _resume(self, model: Variational) -> Belief:
        return fitted_belief(self)

    def _new_step(self, model: Variational, random: Any) -> Step:
        return VariationalStep(model)

    def _describe(self, model: Variational, belief: Belief) -> dict[str, Any]:
        names = "weight_concentration", "mean_precision", "mean", "degrees_of_freedom", "covariance"
        found = {f"{name}_prior_": own for name, own in zip(names, model.priors[1:], strict=True)}
        found |= {
            "weight_concentration_": belief.concentration,
            "degrees_of_freedom_": belief.freedom,
        }
        normals = belief.normals._replace(weights=belief.mean_weights())
        return (
            super()._describe(model.data, normals)
            | found
            | {"mean_precision_": belief.mean_precision}
        )

    def _scoring(self) -> Parameters:
        return fitted_belief(self).parameters()
