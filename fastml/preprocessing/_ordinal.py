"""The ordinal encoder."""

import numbers
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._core.inputs import read_with_gaps
from .._core.parameters import check_choice, refuse
from .._core.rows import dense_only
from .._core.sharding.answering import row_wise
from ._codes import count_present, ordinal_codes
from ._encoder import Encoder, check_dtype
from ._levels import Column, group_names


def _is_code(value: Any) -> bool:
    return isinstance(value, numbers.Integral) or (
        isinstance(value, numbers.Real) and value != value
    )


def _holds(dtype: np.dtype, code: Any) -> bool:
    return dtype.kind not in "iu" or np.iinfo(dtype).min <= code <= np.iinfo(dtype).max


class OrdinalEncoder(OneToOneFeatureMixin, Encoder):
    """Replaces each category by its place in order, from 0.

    Parameters
    ----------
    categories : "auto" or list of array-like, default="auto"
        "auto" is the sorted values of each column.
    dtype : number type, default=np.float64
    handle_unknown : {"error", "use_encoded_value"}, default="error"
    unknown_value : int or NaN, default=None
        The code of unknown values, with "use_encoded_value".
    encoded_missing_value : int or NaN, default=NaN
    min_frequency, max_categories : default=None
        Pool rare categories under the last code, as in `OneHotEncoder`.
    n_jobs : unused

    Attributes
    ----------
    categories_, infrequent_categories_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.preprocessing import OrdinalEncoder
    >>> OrdinalEncoder().fit_transform([["tea"], ["jam"], ["tea"]]).tolist()
    [[1.0], [0.0], [1.0]]
    """

    unknown_value: Any
    encoded_missing_value: Any

    def __init__(
        self,
        *,
        categories: Any = "auto",
        dtype: Any = np.float64,
        handle_unknown: str = "error",
        unknown_value: Any = None,
        encoded_missing_value: Any = np.nan,
        min_frequency: Any = None,
        max_categories: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        is_strict = (
            check_choice("handle_unknown", self.handle_unknown, ("error", "use_encoded_value"))
            == "error"
        )
        if not (self.unknown_value is None if is_strict else _is_code(self.unknown_value)):
            wanted = "an integer or NaN with handle_unknown='use_encoded_value', and otherwise None"
            raise refuse("unknown_value", self.unknown_value, wanted)
        if not _is_code(self.encoded_missing_value):
            raise refuse("encoded_missing_value", self.encoded_missing_value, "an integer or NaN")

    def _n_poolable(self, categories: np.ndarray) -> int:
        return count_present(categories)

    def _describe(self, categories: list[np.ndarray], rare: list[np.ndarray]) -> dict[str, Any]:
        dtype = check_dtype(self.dtype)
        for own, pooled in zip(categories, rare, strict=True):
            n_present = self._n_poolable(own)
            n_codes = n_present - max(len(pooled) - 1, 0)
            if not _holds(dtype, n_codes - 1):
                raise refuse("dtype", self.dtype, f"wide enough for {n_codes} categories")
            for name in ["unknown_value"] + ["encoded_missing_value"] * (n_present < len(own)):
                code = getattr(self, name)
                if code is not None and (0 <= code < n_codes or not _holds(dtype, code)):
                    raise refuse(name, code, f"a value of {dtype} that is no category's code")
        return {}

    def _encode(self, columns: list[Column]) -> np.ndarray:
        out = np.empty((len(columns[0].codes), len(columns)), check_dtype(self.dtype), order="F")
        for j, column in enumerate(columns):
            places, codes = self._places(j, column)[0], ordinal_codes(self, j).astype(out.dtype)
            codes[places].take(column.codes, out=out[:, j], mode="wrap")
        return out

    @row_wise
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the categories of some codes. Unknown ones are None."""
        self._check_fitted()
        rows, columns = dense_only(read_with_gaps(X, "X", 1, {})[0].rows, "OrdinalEncoder"), []
        if rows.shape[1] != self._model_width():
            raise ValueError(
                f"X has {rows.shape[1]} columns, but the codes have {self._model_width()}."
            )
        for j, (codes, own) in enumerate(zip(rows.T, self.categories_, strict=True)):
            names = group_names(own[: (n_present := self._n_poolable(own))], self._rare[j])
            is_known = np.isin(codes, np.arange(len(names)))
            places = np.where(is_known, codes, 0).astype(np.intp)
            for code, name in (
                (self.encoded_missing_value, own[n_present:]),
                (self.unknown_value, np.array([None])),
            ):
                is_own = ~is_known & (np.isnan(codes) if code != code else codes == code)
                if len(name) and is_own.any():
                    places[is_own], is_known = len(names), is_known | is_own
                    names = np.append(names, name)
            if not is_known.all():
                raise ValueError(f"Column {j} of X has {codes[~is_known][0]}, which is no code.")
            columns.append(names[places])
        return np.column_stack(columns)
