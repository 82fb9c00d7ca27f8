"""The rows that boosting learns from, and those that it holds out to tell when to stop."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.holding_out import choose_held_out
from .._core.rows import as_public, take
from .._trees.predictor import Query


class Task(NamedTuple):
    """A loss, y as it takes it, the rows' weights, and the fitted attributes that go with them."""

    loss: Any
    y: np.ndarray
    weights: np.ndarray
    attributes: dict[str, Any]


class Course(NamedTuple):
    """`order` lists the rows that train and then those held out, among `queries` end to end.

    `y` and `weights` are in that order. Rows of weight 0 are in neither part.
    """

    queries: list[Query]
    order: np.ndarray
    n_training: int
    y: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(query: Query, task: Task) -> "Course":
        """Return the course in which all rows train."""
        order = np.flatnonzero(task.weights)
        return Course([query], order, len(order), task.y[order], task.weights[order])

    def holding_out(self, n_wanted: int, by_class: bool, seed: int) -> "Course":
        """Return the same rows, of which about `n_wanted` no longer train."""
        strata = self.y.astype(np.intp) if by_class else np.zeros_like(self.order)
        is_held = choose_held_out(strata, n_wanted, seed)
        places = np.append(training := np.flatnonzero(~is_held), np.flatnonzero(is_held))
        order, y, weights = self.order[places], self.y[places], self.weights[places]
        return Course(self.queries, order, len(training), y, weights)

    def followed_by(self, held: "Course") -> "Course":
        """Return these rows, with those of another table held out."""
        order = np.append(self.order, self.queries[0].rows.shape[0] + held.order)
        y, weights = np.append(self.y, held.y), np.append(self.weights, held.weights)
        return Course(self.queries + held.queries, order, self.n_training, y, weights)

    def training(self) -> tuple[np.ndarray, np.ndarray]:
        """Return y and the weights of the rows that train."""
        return self.y[: self.n_training], self.weights[: self.n_training]

    def table_weights(self) -> np.ndarray:
        """Return a weight for each row of the first table, which is 0 unless it trains."""
        weights = np.zeros(self.queries[0].rows.shape[0])
        weights[self.order[: self.n_training]] = self.weights[: self.n_training]
        return weights

    def samples(self, most_training: int) -> Iterator[tuple[np.ndarray, Any]]:
        """Yield the places and the X of some rows that train, and then of any that are held out."""
        n_shown = min(self.n_training, most_training)
        shown = np.linspace(0, self.n_training - 1, n_shown).astype(np.intp)
        held = np.arange(self.n_training, len(self.y))
        first, last = self.queries[0].rows, self.queries[-1].rows
        offset = first.shape[0] if len(self.queries) > 1 else 0
        for places, rows, start in ((shown, first, 0), (held, last, offset)):
            if len(places):
                X = take(rows, self.order[places] - start)
                yield places, as_public(X)
