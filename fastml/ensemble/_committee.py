"""Ensembles whose members are fitted estimators, and the sum of their answers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from .._core.schema import Schema
from .._core.targets import read_weights
from .._trees import grove as groves
from .._trees.predictor import Predictor
from .._trees.table import Table
from . import _foreign as foreign
from ._base import Ensemble
from ._members import (
    joined,
    keeps_apart,
    member_classes,
    member_features,
    member_weights,
    takes_votes,
)


class Data(NamedTuple):
    """X as a table if members are our trees, or else as they will get it; and the weights."""

    table: Table | None
    X: Any
    schema: Schema | None
    weights: np.ndarray


class Committee(Ensemble):
    """Base class. Our trees are joined and scored at once, and other members one by one."""

    _fitted_attribute = "estimators_"
    estimator: Any
    estimators_: list[Any]

    def _default_member(self) -> Any:
        raise NotImplementedError

    def _template(self) -> Any:
        """Return the unfitted estimator that members are copies of."""
        if self.estimator is None:
            return self._default_member()
        kind = get_tags(self).estimator_type
        return clone(foreign.check_member("estimator", self.estimator, kind))

    def _read_data(self, template: Any, X: Any, sample_weight: Any, by_trees: bool) -> Data:
        if by_trees:
            table = self._read_table(X, template.categorical_features, sample_weight)
            return Data(table, None, table.schema, read_weights(sample_weight, table.n_rows))
        self._check_in_memory(X)
        X, schema = foreign.training_rows(X)
        return Data(None, X, schema, read_weights(sample_weight, X.shape[0]))

    def _read_for_members(self, X: Any) -> Any:
        self._check_fitted()
        X, schema = foreign.indexable(X)
        if self._width:
            if schema is None:
                raise ValueError("Expected a 2D array for X. Reshape your data.")
            self._check_columns(schema._replace(kinds=vars(self).get("_column_kinds")))
        return X

    def _each_answer(self, X: Any) -> Iterator[np.ndarray]:
        """Yield each member's values, class shares, or votes times its weight."""
        if (trees := joined(self)) is not None:
            query, width = self._read_rows(X), trees.grove.values.shape[1]
            for number in range(trees.grove.n_trees):
                one = Predictor(groves.part(trees.grove, number, number + 1), width, {})
                yield one.sums(query, self.n_jobs)
            return
        X, classes, votes = self._read_for_members(X), member_classes(self), takes_votes(self)
        if isinstance(classes, list):
            raise ValueError("estimators_ must hold trees that were fitted as this ensemble's are.")
        members = zip(self.estimators_, member_features(self), member_weights(self), strict=True)
        for member, features, weight in members:
            found = foreign.answers(member, foreign.pick_columns(X, features), classes, votes)
            yield found * weight if votes else found

    def _answers(self, X: Any) -> np.ndarray:
        """Return the sum of the members' answers, or if it `keeps_apart`, all side by side."""
        if (trees := joined(self)) is not None:
            return trees.sums(self._read_rows(X), self.n_jobs)
        each = self._each_answer(X)
        return np.hstack(list(each)) if keeps_apart(self) else sum(each, next(each))

    def _importances(self) -> np.ndarray:
        self._check_fitted()
        weights = member_weights(self)
        total: Any = sum(
            w * m.feature_importances_ for m, w in zip(self.estimators_, weights, strict=True)
        )
        return total / total.sum() if total.any() else total

    def __sklearn_tags__(self) -> Any:
        tags, template = super().__sklearn_tags__(), getattr(self, "estimator", None)
        if hasattr(template, "__sklearn_tags__"):
            theirs = get_tags(template).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = theirs.sparse, theirs.allow_nan
        return tags
