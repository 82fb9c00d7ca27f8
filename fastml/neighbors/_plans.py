"""How the fitted classifier and regressor answer, as stages."""

from typing import Any, NamedTuple

import numpy as np

from .._core.jit import inline
from .._core.memory import frozen
from .._core.parameters import check_choice, check_integer
from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, Stage, UnsupportedError, only
from .._core.storage import Stored
from .._distance.precomputed import PrecomputedIndex
from .._distance.search import Index
from .._distance.stages import neighbours
from ._index import searchable, with_index
from ._predictor import Ballots, class_shares, mean_values

# Nanoseconds above which even one query is better shared among threads.
_SLOW_QUERY = 500_000


class Targets(NamedTuple):
    """The training rows' class codes, or their values."""

    targets: np.ndarray
    by_distance: bool


@inline
def _read_ballots(own: Targets, found: np.ndarray, ballots: Ballots) -> None:
    k = len(found) // 2
    for j in range(k):
        ballots.indices[0, j] = found[k + j]
        ballots.weights[0, j] = found[0] / found[j] if own.by_distance and found[j] > 0 else 1.0


@inline
def _vote(own: Targets, rows: np.ndarray, ballots: Ballots, out: np.ndarray) -> int:
    for i in range(len(rows)):
        _read_ballots(own, rows[i], ballots)
        for code in range(out.shape[1]):
            out[i, code] = 0.0
        class_shares(ballots, own.targets, out[i : i + 1])
    return 0


@inline
def _average(own: Targets, rows: np.ndarray, ballots: Ballots, out: np.ndarray) -> int:
    for i in range(len(rows)):
        _read_ballots(own, rows[i], ballots)
        mean_values(ballots, own.targets, out[i : i + 1])
    return 0


def _polled(model: Any, body: Any, targets: np.ndarray, n_outputs: int) -> Plan:
    if "_index" not in vars(model):
        model.__dict__ = with_index(vars(model))
    index, k = searchable(model), check_integer("n_neighbors", model.n_neighbors, 1)
    if not isinstance(index, Index) or isinstance(getattr(index, "rows", None), Stored):
        raise UnsupportedError("its references are not in memory")
    if callable(model.weights) or isinstance(index, PrecomputedIndex):
        raise UnsupportedError("its weights are a function, or its metric is 'precomputed'")
    rule = check_choice("weights", model.weights or "uniform", ("uniform", "distance"))
    if k > index.shape[0]:
        raise ValueError(f"n_neighbors is {k}, but there are {index.shape[0]} training rows.")
    search, ballots = neighbours(index, k), Ballots(np.empty((1, k), np.intp), np.empty((1, k)))
    own = Targets(frozen(targets), rule == "distance")
    steps = basic.checked(index.shape[1]), search, Stage(body, own, n_outputs, 5 * k, ballots)
    return Plan(index.shape[1], steps, always=int(search.cost < _SLOW_QUERY))


def _plan_classifier(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "predict_proba")
    shares = _polled(model, _vote, model._codes[0], model._class_counts[0])
    labelled = shares.then(basic.chosen(shares.width)).labelled(model.classes_)
    return labelled if ask.method == "predict" else shares


def _plan_regressor(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    values = model._values.reshape(len(model._values), -1)
    plan = _polled(model, _average, values, values.shape[1])
    return plan._replace(result=values.dtype, is_flat=model._values.ndim == 1)


PLANS = {"KNeighborsClassifier": _plan_classifier, "KNeighborsRegressor": _plan_regressor}
