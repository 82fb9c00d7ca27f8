"""Fitting many members of one kind on one data set: our trees, or anything else."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._core._team import Team
from .._core.blocks import jobs_for, merge_blocks
from .._core.estimator import column_attributes
from .._core.rows import row_width, take
from .._core.schema import Schema
from .._trees import grove as groves
from .._trees.cart import Nursery
from .._trees.estimator import table_attributes
from .._trees.predictor import Predictor, Query
from .._trees.ranking import Ranking
from .._trees.table import Table
from ..tree import DecisionTreeClassifier, DecisionTreeRegressor
from . import _foreign as foreign
from ._members import as_votes


class Share(NamedTuple):
    """What a member learns from: rows by weight or by number, and features unless all."""

    weights: np.ndarray | None
    rows: np.ndarray | None = None
    features: np.ndarray | None = None


def drawn_share(
    rows: np.ndarray, features: np.ndarray | None, n_rows: int, by_weight: bool
) -> Share:
    """Return drawn rows as they are, or as how often each was drawn."""
    if by_weight:
        return Share(np.bincount(rows, minlength=n_rows).astype(np.float64), None, features)
    return Share(None, rows, features)


def is_our_tree(estimator: Any) -> bool:
    """Tell whether an estimator is one of our trees, and not of a subclass."""
    return type(estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)


class TreeTrainer:
    """Grows copies of `template` on one ranking of a table.

    With a `team`, members come one by one and share it. Otherwise they come many at once.
    With `classes`, y has their codes, and need not have all.
    """

    takes_weights = True

    def __init__(
        self,
        template: Any,
        table: Table,
        ranking: Ranking,
        y: Any,
        n_counted: int,
        team: Team | None,
        classes: np.ndarray | None = None,
    ) -> None:
        self._template, self._table, self._ranking, self._team = template, table, ranking, team
        if classes is None:
            self._lesson = template._lesson(y, table.n_rows)
        else:
            self._lesson = template._lesson_of([classes], y[None])
        self._n_counted = n_counted
        self.attributes = table_attributes(table)
        self._whole = self._prepare(table, ranking)

    def _prepare(self, table: Table, ranking: Ranking) -> tuple[Nursery, dict[str, Any]]:
        """Return what grows trees, and the state of a member apart from its own."""
        template, (targets, attributes) = self._template, self._lesson
        limits = template._limits(table, targets, self._n_counted)
        # As in scikit-learn, members take plain arrays, unless those could not hold the data.
        schema = table.schema if table.categories else table.schema._replace(names=None)
        state = vars(template) | attributes | column_attributes(schema) | table_attributes(table)
        nursery = Nursery(ranking, targets, limits, template.ccp_alpha, self._team)
        return nursery, state | {"max_features_": limits.max_features}

    def draw_seeds(self, random: np.random.RandomState) -> dict[str, int]:
        """Return a value for each `random_state` of a member."""
        return {"random_state": int(random.randint(foreign.SEEDS))}

    def fit(self, seeds: dict[str, int], share: Share) -> Any:
        """Return a fitted member."""
        nursery, state = self._whole
        if share.features is not None:
            view = self._table.of_features(share.features)
            nursery, state = self._prepare(view, self._ranking.of_features(share.features))
        weights = self._template._weigh(self._lesson, share.weights)
        member = object.__new__(type(self._template))
        member.__dict__ = state | seeds | {"tree_": nursery.grow(weights, seeds["random_state"])}
        return member

    def run(
        self, work: Callable[..., Any], tasks: Sequence[Any], consume: Any, n_jobs: Any
    ) -> None:
        """Call `consume(work(task))` for each task, in order."""
        rows = self._table.rows
        merge_blocks(work, tasks, consume, jobs_for(rows.shape[0] * row_width(rows), n_jobs))

    def _leaf_sums(self, grove: groves.Grove, rows: np.ndarray | None, n_jobs: Any) -> np.ndarray:
        table = self._table
        query = Query(table.rows if rows is None else take(table.rows, rows), table.has_gaps)
        return Predictor(grove, grove.values.shape[1], {}).sums(query, n_jobs)

    def answers(self, member: Any, share: Share, votes: bool) -> np.ndarray:
        """Return a member's values, class shares or votes for some training rows."""
        grove = member.tree_._grove
        if share.features is not None:
            grove = groves.with_features(grove, share.features)
        if votes:
            grove = groves.with_values(grove, as_votes(grove.values, member.n_outputs_))
        return self._leaf_sums(grove, share.rows, 1)

    def predict(self, member: Any, n_jobs: int | None) -> np.ndarray:
        """Return a member's value, or the number of its class, for all training rows."""
        grove = member.tree_._grove
        if self._lesson.targets.n_classes:
            grove = groves.with_values(grove, grove.values.argmax(axis=1)[:, None])
        return self._leaf_sums(grove, None, n_jobs)[:, 0]


class ForeignTrainer:
    """Like `TreeTrainer`, for clones of any estimator. `classes` are those of `y`, if any."""

    def __init__(
        self,
        template: Any,
        X: Any,
        schema: Schema | None,
        y: np.ndarray,
        classes: np.ndarray | None,
        parameters: dict[str, Any],
    ) -> None:
        self._template, self._X, self._y, self._classes = template, X, y, classes
        self._parameters = parameters
        self.takes_weights = has_fit_parameter(template, "sample_weight")
        self.attributes = foreign.table_attributes(schema.width if schema else None)

    def _view(self, share: Share) -> Any:
        X = self._X if share.rows is None else foreign.pick_rows(self._X, share.rows)
        return foreign.pick_columns(X, share.features)

    def draw_seeds(self, random: np.random.RandomState) -> dict[str, int]:
        """Return a value for each `random_state` of a member, at any depth."""
        names = (n for n in self._template.get_params() if n.split("__")[-1] == "random_state")
        return {name: int(random.randint(foreign.SEEDS)) for name in sorted(names)}

    def fit(self, seeds: dict[str, int], share: Share) -> Any:
        """Return a fitted member."""
        member, y = clone(self._template).set_params(**seeds), self._y
        if share.rows is None:
            parameters = self._parameters | {"sample_weight": np.array(share.weights)}
        else:
            parameters = foreign.pick_parameters(self._parameters, share.rows, len(y))
            y = y[share.rows]
        member.fit(self._view(share), y, **parameters)
        return member

    def run(
        self, work: Callable[..., Any], tasks: Sequence[Any], consume: Any, n_jobs: Any
    ) -> None:
        """Call `consume(work(task))` for each task, in order."""
        for result in foreign.run_apart(work, tasks, n_jobs):
            consume(result)

    def answers(self, member: Any, share: Share, votes: bool) -> np.ndarray:
        """Return a member's values, class shares or votes for some training rows."""
        return foreign.answers(member, self._view(share), self._classes, votes)

    def predict(self, member: Any, n_jobs: int | None) -> np.ndarray:
        """Return a member's value, or the number of its class, for all training rows."""
        found = np.ravel(member.predict(self._X))
        if found.shape != self._y.shape:
            raise ValueError(
                f"The estimator gave {len(found)} predictions for {len(self._y)} rows."
            )
        found = found if self._classes is None else np.searchsorted(self._classes, found)
        return found.astype(np.float64)


Trainer = TreeTrainer | ForeignTrainer
