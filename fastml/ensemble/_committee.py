"""Ensembles whose members are fitted estimators, and the sum of their answers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import get_tags

from .._core.parameters import check_jobs
from .._core.schema import Schema
from .._core.targets import read_weights
from .._trees import grove as groves
from .._trees.predictor import Predictor
from .._trees.table import Table
from . import _foreign as foreign
from ._base import Ensemble
from ._trainers import as_votes, is_our_tree


class Data(NamedTuple):
    """X as a table if members are our trees, or else as they will get it; and the weights."""

    table: Table | None
    X: Any
    schema: Schema | None
    weights: np.ndarray


def _have_same_items(first: dict[int, np.ndarray], second: dict[int, np.ndarray]) -> bool:
    return first.keys() == second.keys() and all(
        levels is second[j] or np.array_equal(levels, second[j]) for j, levels in first.items()
    )


class Committee(Ensemble):
    """Base class. Our trees are joined and scored at once, and other members one by one."""

    _fitted_attribute = "estimators_"
    # Whether prediction needs each member's answer, and not their sum.
    _keeps_apart = False
    estimators_: list[Any]

    def _template(self) -> Any:
        """Return the unfitted estimator that members are copies of."""
        raise NotImplementedError

    def _member_classes(self) -> Any:
        """Return the labels that members are fitted on, or None in a regression."""
        return None

    def _member_features(self) -> list[np.ndarray | None]:
        return [None] * len(self.estimators_)

    def _member_weights(self) -> np.ndarray:
        return np.ones(len(self.estimators_))

    def _votes(self) -> bool:
        """Tell whether members give their choice of class, and not the shares of all."""
        return False

    def _read_data(self, template: Any, X: Any, sample_weight: Any, by_trees: bool) -> Data:
        if by_trees:
            table = self._read_table(X, template.categorical_features, sample_weight)
            return Data(table, None, table.schema, read_weights(sample_weight, table.n_rows))
        check_jobs(self.n_jobs)
        X, schema = foreign.indexable(X)
        if not X.shape[0]:
            raise ValueError(f"X is empty: 0 sample(s) (shape={X.shape}).")
        return Data(None, X, schema, read_weights(sample_weight, X.shape[0]))

    def _can_join(self, member: Any, features: np.ndarray | None, first: Any) -> bool:
        if not (is_our_tree(member) and is_our_tree(first) and self._width):
            return False
        tree, categories = member._checked_tree(), self.categories_
        if features is not None:
            if not 0 <= features.min() <= features.max() < self._width:
                return False
            categories = {k: categories[j] for k, j in enumerate(features) if j in categories}
        classes = self._member_classes()
        return (
            tree.n_features == (self._width if features is None else len(features))
            and tree._n_classes == first.tree_._n_classes
            and (not isinstance(classes, np.ndarray) or tree._n_classes == (len(classes),))
            and _have_same_items(member.categories_, categories)
        )

    def _join(self, features: list[Any], weights: np.ndarray) -> Predictor | None:
        members = self.estimators_
        if not all(
            self._can_join(m, f, members[0]) for m, f in zip(members, features, strict=True)
        ):
            return None
        trees = [member.tree_ for member in members]
        grove = groves.join(
            [
                tree._grove if own is None else groves.with_features(tree._grove, own)
                for tree, own in zip(trees, features, strict=True)
            ]
        )
        for number, (tree, own) in enumerate(zip(trees, features, strict=True)):
            if own is None:
                # The same numbers, now held once.
                tree._grove = groves.part(grove, number, number + 1)
        if self._votes():
            scales = weights.repeat(np.diff(grove.starts[:, groves.VALUE]))[:, None]
            grove = groves.with_values(grove, as_votes(grove.values, trees[0].n_outputs) * scales)
        width = grove.values.shape[1]
        return Predictor(
            grove, width * len(trees) if self._keeps_apart else width, self.categories_
        )

    def _joined(self) -> Predictor | None:
        """Return all members as one predictor, if they are trees that fit together."""
        self._check_fitted()
        if not len(self.estimators_):
            raise ValueError("estimators_ is empty.")
        features, weights = self._member_features(), self._member_weights()
        if not len(features) == len(weights) == len(self.estimators_):
            raise ValueError("estimators_ and the lists that go with it differ in length.")
        sources = [vars(member).get("tree_", member) for member in self.estimators_]
        picks = [own.tobytes() for own in features if own is not None]
        settings = self._votes(), weights.tobytes(), picks, [*map(len, self.categories_.values())]
        return self._memo.get(sources, settings, lambda: self._join(features, weights))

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
        if (joined := self._joined()) is not None:
            query, width = self._read_rows(X), joined.grove.values.shape[1]
            for number in range(joined.grove.n_trees):
                one = Predictor(groves.part(joined.grove, number, number + 1), width, {})
                yield one.sums(query, self.n_jobs)
            return
        X, classes, votes = self._read_for_members(X), self._member_classes(), self._votes()
        if isinstance(classes, list):
            raise ValueError("estimators_ must hold trees that were fitted as this ensemble's are.")
        members = zip(
            self.estimators_, self._member_features(), self._member_weights(), strict=True
        )
        for member, features, weight in members:
            found = foreign.answers(member, foreign.pick_columns(X, features), classes, votes)
            yield found * weight if votes else found

    def _answers(self, X: Any) -> np.ndarray:
        """Return the sum of the members' answers, or if it `_keeps_apart`, all side by side."""
        if (joined := self._joined()) is not None:
            return joined.sums(self._read_rows(X), self.n_jobs)
        each = self._each_answer(X)
        return np.hstack(list(each)) if self._keeps_apart else sum(each, next(each))

    def _importances(self) -> np.ndarray:
        self._check_fitted()
        weights = self._member_weights()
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
