"""What the regressors share: reading their data, and laying out their weights."""

from typing import Any, ClassVar

import numpy as np

from .._core.arrays import is_collection
from .._core.estimator import column_attributes
from .._core.parameters import check_flag
from .._core.schema import Schema
from .._core.sharding.reading import VALUES
from .._core.targets import given_weights, read_value_rows
from .._linalg.factor import Data
from .._linalg.sharded import ShardedData
from .._linear import LinearRegressor


class Regression(LinearRegressor):
    """Base class."""

    _streams = True
    _takes_shards: ClassVar[bool] = False
    fit_intercept: bool
    positive: bool
    copy_X: bool

    def _read_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Data, Schema, bool]:
        """Return the data, its columns, and whether y has two axes."""
        for name in ("fit_intercept", "positive", "copy_X"):
            check_flag(name, getattr(self, name))
        if self._takes_shards and is_collection(X):
            parts = self._read_sharded(
                X, y, sample_weight, target=VALUES, scans=False, streams=True
            )
            return ShardedData.of(parts, self.fit_intercept), parts.schema, bool(parts.target_shape)
        (rows, schema, _), check = self._read_unscanned(X)
        targets, is_matrix = read_value_rows(y, rows.shape[0])
        weights = given_weights(sample_weight, rows.shape[0])
        return (
            Data(rows, weights, self.n_jobs, check, targets, self.fit_intercept),
            schema,
            is_matrix,
        )

    def _describe(
        self, data: Data, schema: Schema, coef: np.ndarray, mean: np.ndarray, is_matrix: bool
    ) -> dict[str, Any]:
        """Return the attributes of a fit through `mean`. `coef` has a row for each target."""
        with np.errstate(over="ignore"):
            coef = np.ascontiguousarray(coef, data.rows.dtype)
        if not float(np.abs(coef).max()) < 1e100:
            raise ValueError("The weights overflow. Rescale X or y.")
        intercept = mean[schema.width :] - (coef * mean[: schema.width]).sum(axis=1)
        return column_attributes(schema) | {
            "coef_": coef if is_matrix else coef[0],
            "intercept_": (intercept if is_matrix else intercept[0]) if self.fit_intercept else 0.0,
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
