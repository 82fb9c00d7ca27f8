"""How fitted support vector machines answer, as stages."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._core import simd
from .._core.jit import inline
from .._core.memory import frozen
from .._core.staging import basic
from .._core.staging.parking import viewed
from .._core.staging.plan import Ask, Plan, Stage, UnsupportedError, only
from .._distance.kernels import named_kernel
from .._distance.stages import kernel_values
from .._linalg.hyperplanes import plan_classifier, plan_regressor
from .._linalg.stages import linear
from ._predictor import _tally, check_ties, is_by_pair, stored_vectors, with_confidence

_LANES = 16
# The general route works on a whole tile row of queries, however few it has.
_ALWAYS = 8


class Duals(NamedTuple):
    """A machine sums two `spans`, each a row of `duals` with its first vector and its stop."""

    duals: np.ndarray
    spans: np.ndarray
    intercepts: np.ndarray


class Votes(NamedTuple):
    """The wins of each class among the machines' values."""

    zeros: np.ndarray
    breaks_ties: bool


@inline
def _sum_duals(own: Duals, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(out)):
        for machine in range(out.shape[1]):
            totals = simd.broadcast(0.0, _LANES)
            for side in range(2):
                span = own.spans[machine, side]
                values, duals = rows[i, span[1] : span[2]], own.duals[span[0], span[1] : span[2]]
                for k in range(0, len(values), _LANES):
                    factors = simd.load_within(duals, k, _LANES)
                    totals = simd.fma(simd.load_within(values, k, _LANES), factors, totals)
            out[i, machine] = simd.lane_sum(totals) + own.intercepts[machine]
    return 0


@inline
def _count_votes(own: Votes, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    votes, sums = space
    for i in range(len(out)):
        for k in range(len(votes)):
            votes[k, 0] = sums[k, 0] = 0.0
        _tally(viewed(rows[i], (rows.shape[1], 1)), own.zeros, votes, sums)
        for k in range(len(votes)):
            out[i, k] = with_confidence(votes[k, 0], sums[k, 0]) if own.breaks_ties else votes[k, 0]
    return 0


def _summed(model: Any) -> Stage:
    ends = [0, *np.cumsum(model._counts).tolist()]
    spans = [
        [(j - 1, ends[i], ends[i + 1]), (i, ends[j], ends[j + 1])]
        for i, j in combinations(range(len(model._counts)), 2)
    ] or [[(0, 0, ends[1]), (0, 0, 0)]]
    floats = (np.ascontiguousarray(own, float) for own in (model._duals, model._intercepts))
    own = Duals(*map(frozen, (next(floats), np.array(spans, np.intp), next(floats))))
    return Stage(_sum_duals, own, len(spans), 5 * len(spans) + 0.1 * model._duals.size)


def _values(model: Any) -> Plan:
    name, width = model._form["name"], model.shape_fit_[1]
    if name == "callable":
        raise UnsupportedError("its kernel is a function")
    start = Plan(width, (basic.checked(width),))
    if name == "linear":
        return start.then(linear(model._weights, model._intercepts))
    if name == "precomputed":
        return start.then(basic.picked(model._support, width), _summed(model))
    values = kernel_values(named_kernel(model._form), stored_vectors(model))
    return start.then(values, _summed(model), always=_ALWAYS)


def _plan_regressor(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    return _values(model).flat_if_narrow()


def _plan_classifier(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "decision_function")
    plan, n_classes, is_choice = _values(model), len(model._counts), ask.method == "predict"
    if is_choice:
        check_ties(model)
    elif is_by_pair(model) or n_classes == 2:
        return plan.flat_if_narrow()
    if n_classes == 2:
        return plan.then(basic.mapped(1, basic.ABOVE)).labelled(model.classes_)
    own = Votes(frozen(np.zeros(plan.width)), bool(model.break_ties) or not is_choice)
    space = tuple(np.empty((2, n_classes, 1)))
    plan = plan.then(Stage(_count_votes, own, n_classes, 3 * plan.width, space))
    return plan.then(basic.chosen(n_classes)).labelled(model.classes_) if is_choice else plan


PLANS = {
    "LinearSVC": plan_classifier,
    "LinearSVR": plan_regressor,
    "SVC": _plan_classifier,
    "SVR": _plan_regressor,
}
