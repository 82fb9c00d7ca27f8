"""The estimator for mixtures of nominal columns."""

from functools import partial
from typing import Any

import numpy as np

from .._core.categories import code_column, in_order, number_values, recode
from .._core.estimator import check_seed
from .._core.frames import as_frame, is_frame
from .._core.inputs import read_with_gaps
from .._core.memory import require_memory
from .._core.parameters import check_fraction, check_integer
from .._core.schema import Schema
from .._core.sparse import is_sparse
from .._core.targets import read_weights
from .._linalg.scoring import score
from ._base import Likeliest
from ._latent import Categories, Chances


def _width(X: Any) -> int:
    if is_sparse(X):
        raise TypeError("X is sparse, but CategoricalMixture needs dense data. Use X.toarray().")
    shape = (
        as_frame(X, "X").shape
        if is_frame(X)
        else np.asarray(X, object if isinstance(X, list) else None).shape
    )
    return shape[1] if len(shape) == 2 else 0


def _refuse_infinity(values: list[Any], name: str) -> None:
    if np.inf in values or -np.inf in values:
        raise ValueError(f"X contains infinity, which is no category: see {name}.")


def _code(levels: np.ndarray, column: Any, name: str) -> np.ndarray:
    if ((codes := code_column(levels, column, name)) == len(levels)).any():
        _refuse_infinity(number_values(column, name)[0], name)
    return codes


class CategoricalMixture(Likeliest):
    """Latent classes: a mixture for nominal data, whose columns are independent in each component.

    Every distinct value of a column is a category. Values that are missing, or that are new
    after `fit`, count for nothing.

    Parameters
    ----------
    n_components : int, default=1
    alpha : float, default=0.01
        A count that each category has in each component beforehand, so that none is impossible.
    tol : float, default=1e-5
        It ends when the mean log-likelihood changes by less.
    max_iter : int, default=1000
    n_init : int, default=1
        The number of random starts, of which the likeliest is kept.
    random_state : int, RandomState or None, default=None
    warm_start : bool, default=False
        Whether to go on from the last fit, with its categories.
    verbose : int, default=0
        Whether to draw a progress bar.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    categories_ : list of ndarray
        Each column's values, sorted.
    probabilities_ : list of ndarray of shape (n_components, n_categories)
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        The bounds include the term of `alpha`.

    Examples
    --------
    >>> from fastml.mixture import CategoricalMixture
    >>> X = [["tea", "jam", "early"]] * 6 + [["coffee", "egg", "late"]] * 2
    >>> model = CategoricalMixture(2, random_state=0).fit(X)
    >>> sorted(model.weights_.round(2).tolist())
    [0.25, 0.75]
    >>> bool(model.predict([[None, "egg", None]]) == model.weights_.argmin())
    True
    """

    alpha: float
    categories_: list[np.ndarray]
    probabilities_: list[np.ndarray]

    def __init__(
        self,
        n_components: int = 1,
        *,
        alpha: float = 0.01,
        tol: float = 1e-5,
        max_iter: int = 1000,
        n_init: int = 1,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _model_width(self) -> int:
        return len(self.categories_)

    def _read_model(self, X: Any, sample_weight: Any) -> tuple[Categories, Schema]:
        self._check_in_memory(X)
        alpha, levels = check_fraction("alpha", self.alpha, 1e100, positive=False), {}
        known = dict(enumerate(() if self._check_runs() else self.categories_))

        def learn(j: int, column: Any, name: str) -> np.ndarray:
            values, codes = number_values(column, name)
            _refuse_infinity(values, name)
            counted = (
                codes
                if sample_weight is None
                else codes[read_weights(sample_weight, len(codes)) > 0]
            )
            used = np.flatnonzero(np.bincount(counted + 1)[1:]).tolist()
            found = in_order([values[k] for k in used if values[k] is not None])
            levels[j] = known.get(j, np.fromiter(found, object, len(found)))
            return recode(values, codes, levels[j])

        coders: Any = {j: partial(learn, j) for j in range(_width(X))}
        rows, schema, _ = read_with_gaps(X, "X", self.n_jobs, coders)[0]
        if not (size := sum(map(len, levels.values()))):
            raise ValueError("All the values of X are missing.")
        require_memory(
            200 * size * (self.n_components + 8),
            "The table of chances",
            "Bin the columns of numbers.",
        )
        weights = read_weights(sample_weight, len(rows))
        return Categories(rows, weights, list(levels.values()), alpha, self.n_jobs), schema

    def _start(self, model: Categories, random: Any) -> Chances:
        return model.start(self.n_components, random)

    def _resume(self, model: Categories) -> Chances:
        return Chances.of(self)

    def _describe(self, model: Categories, chances: Chances) -> dict[str, Any]:
        found = {"weights_": chances.weights, "probabilities_": chances.by_column()}
        return found | {"categories_": model.levels}

    def _answer(self, X: Any, wanted: int) -> np.ndarray:
        self._check_fitted()
        coders = {j: partial(_code, own) for j, own in enumerate(self.categories_[: _width(X)])}
        return score(Chances.of(self).tables(), self._read_coded(X, coders)[0], wanted, self.n_jobs)

    def _count_free(self) -> int:
        return len(self.weights_) * (1 + sum(max(len(own) - 1, 0) for own in self.categories_)) - 1

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return rows drawn from the mixture, as objects, and their components."""
        self._check_fitted()
        random, count = check_seed(self.random_state), check_integer("n_samples", n_samples, 1)
        require_memory(16 * count * len(self.categories_), "The sample", "Draw fewer rows.")
        counts, out = (
            random.multinomial(count, self.weights_),
            np.full((count, len(self.categories_)), None),
        )
        for j, (levels, chances) in enumerate(
            zip(self.categories_, self.probabilities_, strict=True)
        ):
            if len(levels):
                out[:, j] = np.concatenate(
                    [
                        random.choice(levels, n, p=own)
                        for n, own in zip(counts, chances, strict=True)
                    ]
                )
        return out, np.arange(len(counts)).repeat(counts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        return tags
