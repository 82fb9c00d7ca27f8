"""One part of the rows, as it follows the boosting that a driver does on summed histograms.

The driver keeps a journal of all that changes the rows' state. A part that was lost, or spilled
to disk, replays it.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._core._team import Team
from .._core.sharding.reading import Part
from .._core.targets import read_weights
from .._trees._newton import NewtonGrower
from .._trees.binning import Binning, sketch_columns
from .._trees.predictor import Query
from ._boosting import Derivatives, Rows, Settings, hessian_unit
from ._course import Course, Task
from ._losses import condensed

DIFFERENTIATE, PLANT, SPLIT, ADD_LEAVES = range(4)
# A follower judges no split.
_NO_PENALTIES = 0.0, 0.0, 0.0


class Brief(NamedTuple):
    """What makes a part's targets and weights, and holds out a `share` of its rows."""

    model: Any
    like: Task
    share: float
    seed: int

    def course(self, part: Part) -> Course:
        classes = self.like.attributes.get("classes_")
        weights = part.weights if len(part.weights) else read_weights(None, len(part.y))
        y = part.y[:, 0] if classes is None else classes[part.y]
        course = Course.of(Query(part.rows, has_gaps=True), self.model._task(y, weights, self.like))
        if self.share:
            n_wanted = math.ceil(self.share * course.n_training)
            # A part may be too small to spare any.
            with suppress(ValueError):
                return course.holding_out(n_wanted, classes is not None, self.seed + part.number)
        return course


class Outline(NamedTuple):
    """What boosting must know of some rows before it starts."""

    # The rows that train; their weight, and that of the others; and their `hessian_unit`s.
    totals: np.ndarray
    targets: np.ndarray
    sketches: list[np.ndarray]

    @staticmethod
    def of(part: Part, brief: Brief, n_rows: int) -> "Outline":
        course, loss = brief.course(part), brief.like.loss
        y, weights = course.training()
        held_weight = course.weights[len(y) :].sum()
        totals = len(y), weights.sum(), held_weight, len(y) * hessian_unit(loss, y, weights)
        sketches = sketch_columns(part.rows, course.table_weights(), len(part.y) / n_rows)
        return Outline(np.array(totals), condensed(loss, y, weights), sketches)

    def merged(self, other: "Outline") -> "Outline":
        sketches = list(map(np.hstack, zip(self.sketches, other.sketches, strict=True)))
        return Outline(
            self.totals + other.totals, np.hstack([self.targets, other.targets]), sketches
        )


class Follower:
    """A part's bins and predictions. `n_total` rows train in all parts."""

    def __init__(
        self, part: Part, brief: Brief, settings: Settings, categories: Any, edges: Any,
        baseline: np.ndarray, n_total: int,
    ) -> None:  # fmt: skip
        _, order, n_training, y, weights = brief.course(part)
        self._binning = Binning([part.rows], categories, order, edges, 0, 1)
        rows = Rows(y, weights, np.repeat(baseline[:, None], len(y), axis=1))
        self._derivatives = Derivatives(settings.loss, rows, n_training, 1)
        self._limits, self._n_training, self._n_total = settings.limits, n_training, n_total
        self._grower: Any = None
        # In the journal: how far it has come, and where the last tree began.
        self._position = self._planted = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_grower": None, "_position": self._planted}

    def _apply(self, kind: int, *terms: Any) -> None:
        derivatives, batch = self._derivatives, self._derivatives.batch
        if self._grower is None:
            self._grower = NewtonGrower(
                self._binning, self._limits, _NO_PENALTIES, self._n_training, Team(1), self._n_total
            )
        if kind == DIFFERENTIATE:
            total, sizes = derivatives.update(*terms)
            self._sums = np.append([total, derivatives.held_out_loss() if terms[0] else 0], sizes)
        elif kind == PLANT:
            self._k, *scales = terms
            self._sums = np.array(
                self._grower.follow_root(batch.gradients[self._k], batch.hessians[self._k], *scales)
            )
        elif kind == SPLIT:
            self._grower.follow_split(*terms[:2], np.unpackbits(terms[2]))
        else:
            self._grower.add_leaves(batch.raw[self._k], *terms)
        self._position += 1
        if kind in (DIFFERENTIATE, ADD_LEAVES):
            self._planted = self._position

    def answer(self, start: int, events: list[tuple[Any, ...]], node: int | None) -> Any:
        """Apply the journal from `start` on. Return a node's histogram, or the last event's sums.

        None says that earlier events are needed.
        """
        if self._position < start:
            return None
        for event in events[self._position - start :]:
            self._apply(*event)
        return self._sums if node is None else self._grower.histogram_of(node)
