"""What SVC and SVR share: reading the kernel's parameters, and the fitted expansion."""

import copy
import math
import numbers
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.callback import CallbackSupportMixin

from .._core.blocks import jobs_for
from .._core.estimator import Estimator, column_attributes, in_chosen_interface
from .._core.inputs import read_matrix
from .._core.memory import frozen, require_memory
from .._core.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_jobs,
    check_real,
    check_verbosity,
    refuse,
)
from .._core.progress import Progress
from .._core.rows import (
    Csr,
    Rows,
    as_dense,
    dense_if_full,
    row_width,
    take,
    to_scipy,
    without_empty_columns,
)
from .._core.schema import Schema
from .._core.solving import Solver, solve_all
from .._core.sparse import is_sparse
from .._distance import kernels
from .._distance.kernels import named_kernel
from .._linalg.moments import is_narrow, pooled_variance
from ._cache import Cache, Cached
from ._coefficients import factors_of, hyperplanes
from ._gram import Computed, Given, Gram, worked_out
from ._narrow import Narrow
from ._predictor import Columns, Expansion, Hyperplanes, Machines, stored_vectors
from ._smo import Settings, Smo, Solution, Terms, fits_one_block

_NAMES = "linear", "poly", "rbf", "sigmoid", "precomputed"
# Nanoseconds above which a value is quicker to look up than to work out again.
_WORTH_CACHING = 1.5
_MANY_PROBLEMS = 6
# From ten classes on, each class meets so many others that its kernel values are worth keeping.
_MANY_PAIRS = 45
# Many wide or sparse rows end as support vectors, and laying a few out costs as much as their
# values. So all are worked out at once, between these nanoseconds for one value and for all.
_COSTLY, _ALL_AT_ONCE = 3, 3e7


class Problem(NamedTuple):
    """Groups of rows, and a function that gives the goals, lows and highs of them all."""

    groups: list[np.ndarray]
    terms: Callable[[np.ndarray], Terms]


def _choose_rule(form: dict[str, Any], rows: Rows, size: float) -> kernels.Kernel:
    """Return the kernel for coefficients whose norm is at most `size`."""
    rule, is_single = named_kernel(form), rows.dtype == np.float32 and not isinstance(rows, Csr)
    is_single &= 1e-20 < form["gamma"] < 1e20 and size * kernels.SINGLE_ERROR < form["tol"] / 2
    return kernels.SingleRbf(rule.rate) if is_single and form["name"] == "rbf" else rule


def _fitted_array(name: str) -> Any:
    def get(model: "KernelMachine") -> np.ndarray:
        model._check_fitted()
        return frozen(getattr(model, name))

    return property(get)


class KernelMachine(CallbackSupportMixin, Estimator):
    """Base class. Fitted attributes are read-only, so the layout for prediction cannot go stale."""

    _needs_all_rows = "each step of its solver needs the kernel of two rows with all the others"
    _fitted_attribute = "_duals"
    _optional = (*Estimator._optional, "_machines", "_training_data", "_weights")
    kernel: Any
    degree: int
    gamma: Any
    coef0: float
    tol: float
    C: float
    shrinking: bool
    cache_size: float
    verbose: Any
    max_iter: int
    shape_fit_: tuple[int, ...]
    _form: dict[str, Any]
    _support: np.ndarray
    _counts: np.ndarray
    _duals: np.ndarray
    _intercepts: np.ndarray
    # An array, or the fields of a Csr.
    _vectors: Any
    _training_data: Any
    _weights: np.ndarray

    support_ = _fitted_array("_support")
    n_support_ = _fitted_array("_counts")
    intercept_ = _fitted_array("_intercepts")

    def _lay_out(self, solutions: list[Solution], labels: Any) -> dict[str, Any]:
        """Return `_support`, `_counts`, `_duals`, `_intercepts` and `n_iter_`."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, _NAMES, " or a callable")
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("scale", "auto"), " or a number")
        elif not math.isfinite(check_real("gamma", self.gamma)):
            raise refuse("gamma", self.gamma, "finite")
        if not (isinstance(self.coef0, numbers.Real) and math.isfinite(self.coef0)):
            raise refuse("coef0", self.coef0, "a finite number")
        check_integer("degree", self.degree, 0)
        check_integer("max_iter", self.max_iter, -1)
        for name in ("tol", "C", "cache_size"):
            check_real(name, getattr(self, name), positive=True)
        check_flag("shrinking", self.shrinking)
        check_verbosity(self.verbose)
        check_jobs(self.n_jobs)

    def _call_kernel(self, X: Any, training_data: Any) -> np.ndarray:
        counts = [data.shape[0] if is_sparse(data) else len(data) for data in (X, training_data)]
        require_memory(8 * math.prod(counts), "The kernel's values", "Use a built-in kernel.")
        name = "the result of kernel"
        values = as_dense(read_matrix(self.kernel(X, training_data), name, self.n_jobs).rows)
        if list(values.shape) != counts:
            raise ValueError(f"kernel returned shape {values.shape}, and not {tuple(counts)}.")
        return values

    def _read_data(self, X: Any) -> tuple[Rows, Schema | None]:
        """Return the training rows, or the kernel's values among them."""
        self._check_parameters()
        if callable(self.kernel):
            return self._call_kernel(X, X), None
        rows, schema, _ = self._read_training(X)
        if self.kernel == "precomputed":
            if isinstance(rows, Csr):
                raise TypeError("Sparse precomputed kernels are not supported.")
            if rows.shape[0] != rows.shape[1]:
                raise ValueError(f"Precomputed matrix must be a square matrix, not {rows.shape}.")
        return rows, schema

    def _describe_kernel(self, rows: Rows, weights: np.ndarray, unit: float) -> dict[str, Any]:
        name, gamma = "callable" if callable(self.kernel) else self.kernel, self.gamma
        if isinstance(gamma, str):
            is_scaled = gamma == "scale" and name in ("poly", "rbf", "sigmoid")
            variance = pooled_variance(rows, weights, self.n_jobs) if is_scaled else 1
            gamma = 1 / (rows.shape[1] * variance) if variance else 1
        numbers = {"gamma": float(gamma), "coef0": float(self.coef0), "degree": int(self.degree)}
        return {"name": name, "tol": float(self.tol) * unit, **numbers}

    def _repays_all_values(self, source: Gram, n_problems: int, is_small: bool) -> bool:
        """Tell whether to work out the whole kernel matrix at the start."""
        if isinstance(source, Given):
            return False
        if 8 * (n_values := source.rows.shape[0] ** 2) > self.cache_size * 2**20:
            return False
        if is_small:
            return n_problems >= _MANY_PAIRS
        is_costly = isinstance(source.rows, Csr) or source.cost > _COSTLY
        return is_costly and n_values * source.cost <= _ALL_AT_ONCE

    def _fit(
        self,
        arguments: tuple[Any, Any, Any],
        data: tuple[Rows, Schema | None],
        form: dict[str, Any],
        problems: list[Problem],
        bounds: np.ndarray,
        epsilon: float,
        labels: Any,
        fixed: dict[str, Any],
    ) -> Self:
        (rows, schema), X = data, arguments[0]
        most_rows = max(sum(map(len, problem.groups)) for problem in problems)
        source: Gram = Given(rows, np.arange(rows.shape[0]), np.empty(0, np.intp), self.n_jobs)
        if form["name"] not in ("precomputed", "callable"):
            used = dense_if_full(without_empty_columns(rows)[0])
            rule = _choose_rule(form, used, bounds.max() * math.sqrt(most_rows))
            source = Computed(rule, used, source.picks, self.n_jobs)
        is_small = fits_one_block(most_rows, source.cost)
        cache = Cache(self.cache_size * 2**20) if source.cost > _WORTH_CACHING else None
        most_steps = 2**62 if self.max_iter == -1 else min(int(self.max_iter), 2**62)
        settings = Settings(epsilon, form["tol"], most_steps, bool(self.shrinking))
        is_flat = form["name"] == "linear" and is_narrow(rows) and self.max_iter == -1
        shared = source
        if not is_flat and self._repays_all_values(source, len(problems), is_small):
            groups = {id(group): group for problem in problems for group in problem.groups}
            shared, cache = worked_out(source, np.concatenate(list(groups.values()))), None

        def start(problem: Problem) -> Solver:
            gram = plain = shared.over(np.concatenate(problem.groups))
            terms = problem.terms(gram.picks)
            if cache and not is_small:
                gram = Cached(gram, problem.groups, cache, most_rows)
            return Narrow(plain, gram, terms, settings) if is_flat else Smo(gram, *terms, settings)

        fixed = fixed | column_attributes(schema) | {"_form": form, "shape_fit_": rows.shape}
        if form["name"] == "callable":
            fixed["_training_data"] = copy.deepcopy(X)

        def describe(solutions: list[Solution]) -> dict[str, Any]:
            found = self._lay_out(solutions, labels)
            vectors = (
                np.empty((0, 0)) if isinstance(source, Given) else take(rows, found["_support"])
            )
            if form["name"] == "linear":
                found |= hyperplanes(vectors, found, solutions)
            found["_vectors"] = tuple(vectors) if isinstance(vectors, Csr) else vectors
            return fixed | found | {"fit_status_": int(any(s.trouble for s in solutions))}

        are_parallel = is_small or (cache is None and len(problems) >= _MANY_PROBLEMS)
        attributes = solve_all(
            [partial(start, problem) for problem in problems],
            describe,
            Progress.of_fit(self, None, *arguments),
            jobs_for(most_rows * row_width(rows), self.n_jobs) if are_parallel else 1,
        )
        self._become_fitted(schema, **attributes)
        self._machines  # noqa: B018 - laid out now, so that predicting changes nothing
        return self

    @cached_property
    def _machines(self) -> Machines:
        vectors, factors = stored_vectors(self), factors_of(self._duals, self._counts)
        model: Any = Columns(self._support, factors)
        if self._form["name"] == "linear":
            model = Hyperplanes(frozen(self._weights))
        elif self._form["name"] not in ("precomputed", "callable"):
            size = math.sqrt(np.bincount(factors.indices, factors.data**2, 1).max())
            vectors = dense_if_full(vectors)
            model = Expansion(_choose_rule(self._form, vectors, size), vectors, factors)
        return Machines(model, self.intercept_)

    def _model_width(self) -> int:
        return self.shape_fit_[1]

    def _read_rows(self, X: Any) -> Rows:
        self._check_fitted()
        if self._form["name"] == "callable":
            return self._call_kernel(X, self._training_data)
        return self._read_query(X)

    def _as_stored(self, array: np.ndarray) -> Any:
        """Return a fitted array as scikit-learn does: sparse, if X was."""
        if not isinstance(self._vectors, tuple):
            return frozen(array)
        sparse = csr_array(array)
        sparse.data = frozen(sparse.data)
        return in_chosen_interface(sparse)

    @property
    def support_vectors_(self) -> Any:
        """The training rows that `support_` lists."""
        vectors = stored_vectors(self)
        return in_chosen_interface(to_scipy(vectors)) if isinstance(vectors, Csr) else vectors

    @property
    def dual_coef_(self) -> Any:
        """The coefficients of the support vectors."""
        self._check_fitted()
        return self._as_stored(self._duals)

    @property
    def coef_(self) -> Any:
        """With a linear kernel, the weights of the features in each machine."""
        self._check_fitted()
        if not isinstance(model := self._machines.model, Hyperplanes):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._as_stored(model.weights)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().__getstate__().items() if name != "_machines"
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags
