"""What all estimators share: reading X, becoming fitted at once, and being pickled."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from scipy.sparse import csr_matrix
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from .arrays import is_collection
from .frames import Coders, as_frame, frame_schema, is_frame
from .inputs import (
    Matrix,
    check_values,
    read_for_products,
    read_matrix,
    read_unscanned,
    read_with_gaps,
)
from .parameters import check_jobs, refuse
from .rows import Rows
from .schema import Schema, check_schema
from .sharding.answering import Question, lazily
from .sharding.partitions import partitions
from .sharding.reading import Manner, Sharded, read_sharded
from .staging._routes import Routes
from .storage import is_mapped

FORMAT_VERSION = 1


def check_version(state: dict[str, Any]) -> dict[str, Any]:
    """Return pickled state without its format version, or raise if that is too new."""
    state = dict(state)
    if (version := state.pop("_format_version")) > FORMAT_VERSION:
        raise ValueError(
            f"This model has format version {version}, but this fastml reads up to "
            f"{FORMAT_VERSION}. Load it with a newer fastml."
        )
    return state


class _NoEntropy(ISeedSequence):
    """Spares a generator that is then seeded the 100 us of mixing a state of its own."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.zeros(n_words, dtype)


def check_seed(random_state: Any) -> np.random.RandomState:
    """Return the generator that `random_state` stands for, or raise."""
    try:
        if type(random_state) is int:
            bits = np.random.MT19937(_NoEntropy())  # type: ignore[arg-type]
            (random := np.random.RandomState(bits)).seed(random_state)
            return random
        return check_random_state(random_state)
    except ValueError:
        wanted = "None, a RandomState or an integer from 0 to 2**32 - 1"
        raise refuse("random_state", random_state, wanted) from None


def whole_seed(random_state: Any) -> int:
    """Return a number to seed a kernel with, without starting a generator."""
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**32:
        return int(random_state)
    return int(check_seed(random_state).randint(2**31 - 1))


def column_attributes(schema: Schema | None) -> dict[str, Any]:
    """Return the fitted attributes that describe the columns, if X has any."""
    if schema is None:
        return {}
    attributes = {"n_features_in_": schema.width, "_column_kinds": schema.fitted_kinds()}
    if schema.names:
        return {**attributes, "feature_names_in_": np.array(schema.names, object)}
    return attributes


def in_chosen_interface(array: Any) -> Any:
    """Return a CSR array as the kind of object that scikit-learn is set to give."""
    return array if get_config()["sparse_interface"] == "sparray" else csr_matrix(array)


class Estimator(BaseEstimator):
    """Base class. Pickled state is plain arrays and builtins, with a format version."""

    n_jobs: int | None
    n_features_in_: int
    feature_names_in_: np.ndarray
    # The attribute whose presence means that the estimator is fitted.
    _fitted_attribute: ClassVar[str]
    # Fitted attributes that one fit may set and the next may not.
    _optional: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")
    # Whether sparse rows must be sorted, with no column twice.
    _needs_tidy_rows: ClassVar[bool] = True
    # Whether its passes take `Stored` data.
    _streams: ClassVar[bool] = False
    # Whether they take it only in place of a copy of a memory map.
    _streams_maps: ClassVar[bool] = False
    # Why it cannot be fitted on a Dask collection.
    _needs_all_rows: ClassVar[str] = "this fit is not made of statistics that partitions can add up"
    # The programs of `staging.shortcuts`. They are derived, and never saved.
    _routes: Routes | None = None

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the `locals()` of `__init__` as the parameters, unchanged."""
        for name, value in arguments.items():
            if name != "self":
                object.__setattr__(self, name, value)

    def _model_width(self) -> int:
        """Return the number of features that the fitted arrays have."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_attribute in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            name = type(self).__name__
            raise NotFittedError(f"This {name} instance is not fitted yet. Call 'fit' first.")

    def _check_in_memory(self, X: Any) -> None:
        """Begin a fit that takes no Dask collection."""
        check_jobs(self.n_jobs)
        if is_collection(X):
            raise TypeError(
                f"{type(self).__name__} cannot be fitted on a Dask collection: "
                f"{self._needs_all_rows}. Fit it on a sample, or on X.compute() if that fits in "
                "memory. The fitted model takes collections."
            )

    def _check_chunk(self, X: Any) -> None:
        if is_collection(X):
            raise TypeError("partial_fit takes chunks that are in memory, and no Dask collection.")

    def _read_sharded(self, X: Any, y: Any, sample_weight: Any, **manner: Any) -> Sharded:
        """Begin a fit on a Dask collection. See `Manner`."""
        check_jobs(self.n_jobs)
        return read_sharded(partitions(X, y, sample_weight), Manner(**manner))

    def _lazily(self, question: Question, X: Any) -> Any:
        return lazily(self, question, X)

    def _read_training(self, X: Any, widest_shared: float = np.inf) -> Matrix:
        self._check_in_memory(X)
        streams = self._streams or (self._streams_maps and is_mapped(X))
        manner: Any = {"tidies": self._needs_tidy_rows, "streams": streams}
        return read_matrix(
            X, "X", self.n_jobs, sets_scale=True, widest_shared=widest_shared, **manner
        )

    def _read_query(self, X: Any) -> Rows:
        self._check_fitted()
        check_jobs(self.n_jobs)
        streams = self._streams or (self._streams_maps and is_mapped(X))
        manner: Any = {"tidies": self._needs_tidy_rows, "streams": streams}
        return read_matrix(X, "X", self.n_jobs, check_columns=self._check_columns, **manner).rows

    def _read_for_products(self, X: Any) -> tuple[Rows, Callable[[float], None]]:
        self._check_fitted()
        check_jobs(self.n_jobs)
        return read_for_products(X, self.n_jobs, self._check_columns)

    def _read_coded(self, X: Any, coders: Coders, argument: str = "X") -> tuple[Rows, bool]:
        """Return rows that may have nominal columns, and whether any value is missing."""
        check_jobs(self.n_jobs)
        if coders and is_frame(X):
            # Before columns in the wrong places are found to hold the wrong things.
            seen = frame_schema(as_frame(X, argument), argument)
            is_named = seen.names and hasattr(self, "feature_names_in_")
            if is_named or seen.width != self._model_width():
                self._check_columns(seen._replace(kinds=vars(self).get("_column_kinds")))
        matrix, has_gaps = read_with_gaps(X, argument, self.n_jobs, coders, self._check_columns)
        return matrix.rows, has_gaps

    def _read_unscanned(self, X: Any) -> tuple[Matrix, Callable[[np.ndarray], None]]:
        """Return training rows, and a check that must be shown the sizes of their columns."""
        self._check_in_memory(X)
        matrix = read_unscanned(X, self.n_jobs, self._needs_tidy_rows)
        return matrix, lambda sizes: check_values(matrix, sizes, self.n_jobs)

    def _check_columns(self, seen: Schema) -> None:
        # Users may edit the public attributes, but kernels must get the true width.
        state, width = self.__dict__, self._model_width()
        if state.get("n_features_in_", width) != width:
            raise ValueError(
                f"n_features_in_ is {self.n_features_in_}, but the model has {width} features."
            )
        names = tuple(state.get("feature_names_in_", ())) or None
        fitted = Schema(width, names, state.get("_column_kinds"))
        if seen != fitted:
            check_schema(seen, fitted, type(self).__name__)

    def _become_fitted(self, schema: Schema | None, **attributes: Any) -> Self:
        """Replace all fitted state in one step, which Ctrl-C cannot cut in two."""
        state = {name: value for name, value in vars(self).items() if name not in self._optional}
        self.__dict__ = state | column_attributes(schema) | attributes | {"_routes": Routes()}
        return self

    def _update(self, **attributes: Any) -> Self:
        """Replace some fitted state in one step."""
        # A program would not repay its making, if updates and predictions take turns.
        self.__dict__ = self.__dict__ | attributes | {"_routes": Routes(n_skipped=1)}
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Lazy attributes are a recipe on the training data, and no part of the model.
        pairs = super().__getstate__().items()
        state = {name: own for name, own in pairs if name != "_routes" and not is_collection(own)}
        return state | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(check_version(state) | {"_routes": Routes()})
