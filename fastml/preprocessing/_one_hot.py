"""The one-hot encoder."""

import warnings
from typing import Any

import numpy as np

from .._core.categories import is_missing
from .._core.columns import input_names
from .._core.inputs import read_matrix
from .._core.parameters import check_choice, check_flag, refuse
from .._core.rows import as_sparse, to_scipy
from .._core.sharding.answering import row_wise
from ._assembly import Entries, assemble
from ._codes import one_hot_layout, one_hot_places
from ._encoder import Encoder, check_dtype
from ._levels import Column, group_names, groups_of

_HANDLINGS = "error", "ignore", "infrequent_if_exist", "warn"


def _dropped_place(value: Any, categories: np.ndarray, rare: np.ndarray, j: int) -> int:
    value, listed = value.item() if isinstance(value, np.generic) else value, categories.tolist()
    if value is not None and is_missing(value) and is_missing(listed[-1]):
        value = listed[-1]
    if value not in listed or listed.index(value) in rare:
        raise ValueError(
            f"drop has {value!r} for column {j}, which is none of its frequent categories."
        )
    return listed.index(value)


class OneHotEncoder(Encoder):
    """Gives each category a column, which is 1 in the rows that have it.

    Parameters
    ----------
    categories : "auto" or list of array-like, default="auto"
        "auto" is the sorted values of each column. Missing values are a category.
    drop : {"first", "if_binary"}, array-like of shape (n_features,) or None, default=None
        The category of each column that is left out.
    sparse_output : bool, default=True
    dtype : number type, default=np.float64
    handle_unknown : {"error", "ignore", "infrequent_if_exist", "warn"}, default="error"
        An unknown value gives zeros, or with the last two the pooled column if there is one.
    min_frequency : int or float, default=None
        Categories with fewer rows, or a lower share, are pooled.
    max_categories : int, default=None
        The most columns for one feature, the pooled one included.
    feature_name_combiner : "concat" or callable, default="concat"
        Makes a name of a feature's name and a category.
    n_jobs : int, default=None
        The number of threads. None is all cores.

    Attributes
    ----------
    categories_, infrequent_categories_, drop_idx_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from fastml.preprocessing import OneHotEncoder
    >>> OneHotEncoder(sparse_output=False).fit_transform([["tea"], ["jam"], ["tea"]]).tolist()
    [[0.0, 1.0], [1.0, 0.0], [0.0, 1.0]]
    """

    drop: Any
    sparse_output: bool
    feature_name_combiner: Any
    drop_idx_: np.ndarray | None

    def __init__(
        self,
        *,
        categories: Any = "auto",
        drop: Any = None,
        sparse_output: bool = True,
        dtype: Any = np.float64,
        handle_unknown: str = "error",
        min_frequency: Any = None,
        max_categories: int | None = None,
        feature_name_combiner: Any = "concat",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        check_choice("handle_unknown", self.handle_unknown, _HANDLINGS)
        check_flag("sparse_output", self.sparse_output)
        if isinstance(self.drop, str):
            check_choice("drop", self.drop, ("first", "if_binary"), ", a list or None")
        if not callable(self.feature_name_combiner):
            check_choice(
                "feature_name_combiner", self.feature_name_combiner, ["concat"], " or a function"
            )

    def _describe(self, categories: list[np.ndarray], rare: list[np.ndarray]) -> dict[str, Any]:
        if self.drop is None:
            return {"drop_idx_": None}
        if not isinstance(self.drop, str) and len(self.drop) != len(categories):
            raise refuse("drop", self.drop, f"a category for each of {len(categories)} columns")
        places = np.full(len(categories), None)
        for j, (own, pooled) in enumerate(zip(categories, rare, strict=True)):
            groups = groups_of(len(own), pooled)
            if not isinstance(self.drop, str):
                places[j] = _dropped_place(list(self.drop)[j], own, pooled, j)
            elif self.drop == "first" or groups.max() == 1:
                places[j] = int(groups.argmin())
        return {"drop_idx_": places}

    def _encode(self, columns: list[Column]) -> Any:
        entries, width, doubtful = Entries.of(len(columns), len(columns[0].codes)), 0, list[int]()
        for j, column in enumerate(columns):
            places, unknown = self._places(j, column)
            outputs, width = one_hot_places(self, j, width)
            entries.place(j, outputs[places], column.codes)
            doubtful += [j] * bool(unknown)
        if doubtful and (self.handle_unknown == "warn" or self.drop is not None):
            message = f"Found unknown categories in columns {doubtful} during transform."
            warnings.warn(message, UserWarning, stacklevel=4)
        return assemble(entries, width, check_dtype(self.dtype), self.sparse_output, self.n_jobs)

    @row_wise
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the categories of some codes. Unknown ones are None."""
        self._check_fitted()
        matrix = to_scipy(as_sparse(read_matrix(X).rows)).tocsc()
        layouts = [one_hot_layout(self, j) for j in range(self._model_width())]
        if matrix.shape[1] != (width := sum(count for *_, count in layouts)):
            raise ValueError(f"X has {matrix.shape[1]} columns, but the codes have {width}.")
        columns, first = [], 0
        for j, (_, dropped, count) in enumerate(layouts):
            names = group_names(self.categories_[j], self._rare[j])
            own = matrix[:, first : first + count]
            groups = own.argmax(axis=1) if count else np.zeros(matrix.shape[0], int)
            is_blank, first = own.sum(axis=1) == 0, first + count
            if dropped is not None:
                groups = np.where(is_blank, dropped, groups + (groups >= dropped))
            elif is_blank.any():
                if self.handle_unknown == "error":
                    raise ValueError(f"Row {is_blank.argmax()} of X has all zeros for feature {j}.")
                names = np.append(names.astype(object), [None])
                groups = np.where(is_blank, -1, groups)
            columns.append(names[groups])
        return np.column_stack(columns)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column of the codes."""
        combine = (
            self.feature_name_combiner if callable(self.feature_name_combiner) else "{}_{!s}".format
        )
        names = [
            combine(feature, category)
            for j, feature in enumerate(input_names(self, input_features))
            for dropped in [one_hot_layout(self, j)[1]]
            for group, category in enumerate(group_names(self.categories_[j], self._rare[j]))
            if group != dropped
        ]
        if not all(isinstance(name, str) for name in names):
            raise TypeError("feature_name_combiner must return strings.")
        return np.array(names, object)
