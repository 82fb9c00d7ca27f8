"""What the transformers of numeric columns share: NaN passes, and X is checked as it is used."""

from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from ._core.arrays import is_collection
from ._core.estimator import Estimator, in_chosen_interface
from ._core.inputs import Matrix, check_peak, check_scale, read_unscanned
from ._core.rows import as_public
from ._core.schema import Schema
from ._core.sharding.partitions import blaming
from ._core.sharding.reading import Part
from ._core.sparse import is_sparse
from ._core.targets import given_weights
from ._linalg.rescaling import rescaled
from ._linalg.survey import Survey, survey


def as_given(result: Any, X: Any) -> Any:
    """Return an array as it is, and a sparse result as the kind of matrix that X is."""
    if not is_sparse(result):
        return result
    return type(X)(result) if X.format in ("csr", "csc") else in_chosen_interface(result.tocsr())


def _survey_part(part: Part, schema: Schema) -> Survey:
    found = survey(part.rows, part.weights, 1)
    with blaming(part.number):
        check_peak(Matrix(part.rows, schema, True), found.peak(), False)
    return found


class Columnwise(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Base class."""

    _streams = True

    def _read_columns(self, X: Any, is_checked: bool, takes_lines: bool = False) -> Matrix:
        """Return rows whose values are yet to be seen. If `is_checked`, X must suit the fit."""
        if is_checked:
            self._check_fitted()
        self._check_in_memory(X)
        check = self._check_columns if is_checked else None
        return read_unscanned(X, self.n_jobs, True, check, takes_lines)

    def _read_surveyed(
        self, X: Any, sample_weight: Any, is_continued: bool
    ) -> tuple[Matrix, Survey]:
        """Return training rows, which may be `Sharded`, and their survey."""
        if is_collection(X) and not is_continued:
            parts = self._read_sharded(X, None, sample_weight, scans=False, streams=True)
            found = parts.shards.reduce(_survey_part, Survey.merged, parts.schema)
            check_scale(found.peak(), "X")
            return Matrix(parts, parts.schema, True), found
        matrix = self._read_columns(X, is_continued, takes_lines=True)
        return matrix, self._survey(matrix, given_weights(sample_weight, matrix.rows.shape[0]))

    def _survey(self, matrix: Matrix, weights: np.ndarray) -> Survey:
        found = survey(matrix.rows, weights, self.n_jobs)
        check_peak(matrix, found.peak(), True)
        return found

    def _keep_learnt(self, matrix: Matrix, is_continued: bool, attributes: dict[str, Any]) -> None:
        if is_continued:
            self._update(**attributes)
        else:
            self._become_fitted(matrix.schema, **attributes)

    def _mapped(self, matrix: Matrix, terms: np.ndarray) -> Any:
        rows, peak = rescaled(matrix.rows, terms, self.n_jobs)
        check_peak(matrix, peak, False)
        return as_public(rows)

    def _read_transformed(self, X: Any) -> Matrix:
        self._check_fitted()
        matrix = self._read_columns(X, False)
        if matrix.schema.width != (width := self._model_width()):
            raise ValueError(f"X has {matrix.schema.width} features, but {width} were fitted.")
        return matrix

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
