"""X as trees see it, read and ranked once for all the trees that learn from it."""

from functools import partial
from typing import Any

import numpy as np

from .._core.categories import nominal_columns, number_values, recode
from .._core.inputs import read_with_gaps
from .._core.rows import Rows, take
from .._core.schema import NUMBER, Schema
from .._core.storage import is_mapped
from .._core.targets import read_weights
from .levels import MOST_ROWS, choose_levels, coders_of
from .ranking import Ranking, rank


class Table:
    """Rows in which nominal columns hold codes, and missing values are NaN."""

    def __init__(
        self, rows: Rows, has_gaps: bool, schema: Schema, categories: dict[int, np.ndarray]
    ) -> None:
        if max(rows.shape) > MOST_ROWS:
            raise ValueError(f"X has shape {rows.shape}, but trees take at most 2**30 of either.")
        self.rows, self.has_gaps, self.schema, self.categories = rows, has_gaps, schema, categories
        self.n_rows, self.n_features = rows.shape
        self._origin: tuple[Table, np.ndarray] | None = None
        self._exact: Ranking | None = None

    def ranking(self, n_jobs: int | None) -> Ranking:
        """Return the exact ranks."""
        if self._exact is None:
            if self._origin is None:
                self._exact = rank(self.rows, self.categories, n_jobs)
            else:
                whole, picks = self._origin
                self._exact = whole.ranking(n_jobs).of_rows(picks)
        return self._exact

    def of_features(self, features: np.ndarray) -> "Table":
        """Return a table without rows that describes some columns."""
        picks, names, kinds = features.tolist(), *self.schema[1:]
        names = names and tuple(names[j] for j in picks)
        kinds = kinds and tuple(kinds[j] for j in picks)
        schema = Schema(
            len(picks),
            names if len(set(picks)) == len(picks) else None,
            kinds if set(kinds or ()) - {NUMBER} else None,
        )
        categories = {k: self.categories[j] for k, j in enumerate(picks) if j in self.categories}
        return Table(np.empty((0, len(picks))), self.has_gaps, schema, categories)

    def of_rows(self, picks: np.ndarray) -> "Table":
        """Return some rows, whose ranks will be taken from this table's."""
        part = Table(take(self.rows, picks), self.has_gaps, self.schema, self.categories)
        part._origin = self, picks
        return part


def _read_by(X: Any, categories: dict[int, np.ndarray], n_jobs: int | None) -> Table:
    matrix, has_gaps = read_with_gaps(X, "X", n_jobs, coders_of(categories), streams=is_mapped(X))
    return Table(matrix.rows, has_gaps, matrix.schema, categories)


def _read(X: Any, categorical_features: Any, sample_weight: Any, n_jobs: int | None) -> Table:
    categories = {}

    def learn(j: int, column: Any, name: str) -> np.ndarray:
        values, codes = number_values(column, name)
        counted = codes[read_weights(sample_weight, len(codes)) > 0]
        categories[j] = choose_levels(values, np.bincount(counted + 1)[1:])
        return recode(values, codes, categories[j])

    coders = {j: partial(learn, j) for j in nominal_columns(X, categorical_features)}
    matrix, has_gaps = read_with_gaps(X, "X", n_jobs, coders, streams=is_mapped(X))
    return Table(matrix.rows, has_gaps, matrix.schema, categories)


def sharded_manner(categorical_features: Any) -> dict[str, Any]:
    """Return how the partitions of a Dask collection are read as tables."""
    find = partial(nominal_columns, choice=categorical_features)
    return {"takes_gaps": True, "find_nominal": find, "choose_levels": choose_levels}


class Shared:
    """The user's X, or some of its rows. Models of trees take it in `fit` in place of X.

    `categories` are those of an earlier fit, which a warm start has to keep.
    """

    def __init__(
        self, X: Any, sample_weight: Any = None, categories: dict[int, np.ndarray] | None = None
    ) -> None:
        self.X: Any = X.X if isinstance(X, Shared) else X
        self._sample_weight, self._categories = sample_weight, categories
        self._origin: tuple[Shared, np.ndarray] | None = None
        self._tables: dict[Any, Table] = {}

    def of_rows(self, picks: np.ndarray, X: Any) -> "Shared":
        """Return the rows `picks`, which `X` holds in the user's own form."""
        part = Shared(X)
        part._origin = self, picks
        return part

    def table(self, categorical_features: Any, n_jobs: int | None) -> Table:
        """Return the table that has these nominal columns."""
        is_list = np.ndim(categorical_features) == 1
        key = repr(list(categorical_features) if is_list else categorical_features)
        if key in self._tables:
            return self._tables[key]
        if self._categories is not None:
            table = _read_by(self.X, self._categories, n_jobs)
        elif self._origin is None:
            table = _read(self.X, categorical_features, self._sample_weight, n_jobs)
        else:
            table = self._origin[0].table(categorical_features, n_jobs).of_rows(self._origin[1])
        return self._tables.setdefault(key, table)
