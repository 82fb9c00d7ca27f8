"""What all estimators share: reading X, becoming fitted at once, and being pickled."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from .inputs import Matrix, read_matrix
from .parameters import check_jobs, refuse
from .rows import Rows
from .schema import Schema, check_schema

FORMAT_VERSION = 1


def check_seed(random_state: Any) -> np.random.RandomState:
    """Return the generator that `random_state` stands for, or raise."""
    try:
        return check_random_state(random_state)
    except ValueError:
        wanted = "None, a RandomState or an integer from 0 to 2**32 - 1"
        raise refuse("random_state", random_state, wanted) from None


class Estimator(BaseEstimator):
    """Base class. Pickled state is plain arrays and builtins, with a format version."""

    n_jobs: int | None
    _schema: Schema

    @property
    def n_features_in_(self) -> int:
        """Number of columns seen in `fit`."""
        self._check_fitted()
        return self._schema.width

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Names of the columns seen in `fit`, if all were strings."""
        self._check_fitted()
        if self._schema.names is None:
            raise AttributeError("feature_names_in_: X had no column names in fit.")
        names = np.array(self._schema.names, object)
        names.flags.writeable = False
        return names

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in self.__dict__

    def _check_fitted(self) -> None:
        if "_schema" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    def _read_training(self, X: Any) -> Matrix:
        check_jobs(self.n_jobs)
        return read_matrix(X, "X", self.n_jobs, sets_scale=True)

    def _read_query(self, X: Any) -> Rows:
        self._check_fitted()
        check_jobs(self.n_jobs)
        return read_matrix(X, "X", self.n_jobs, check_columns=self._check_columns).rows

    def _check_columns(self, schema: Schema) -> None:
        if schema != self._schema:
            check_schema(schema, self._schema, type(self).__name__)

    def _become_fitted(self, schema: Schema, **attributes: Any) -> Self:
        """Take on all fitted state in one step, which Ctrl-C cannot cut in two."""
        self.__dict__.update(attributes, _schema=schema)
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), "_format_version": FORMAT_VERSION}
        if "_schema" in state:
            state["_schema"] = tuple(state["_schema"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"This model has format version {version}, but this fastml reads up to "
                f"{FORMAT_VERSION}. Load it with a newer fastml."
            )
        if "_schema" in state:
            state["_schema"] = Schema(*state["_schema"])
        super().__setstate__(state)
