"""The walk through a grove as a stage, and the plan that models of trees begin with."""

from typing import Any, NamedTuple

import numpy as np

from .._core.jit import inline
from .._core.memory import frozen
from .._core.staging import basic
from .._core.staging.lookup import numbered
from .._core.staging.parking import viewed
from .._core.staging.plan import Ask, Plan, Stage, only
from . import sieve, walk
from .grove import Grove
from .levels import coders_of
from .walk import Walk, _descend

_BLOCK_ROWS = 256
# The general route has a sieve for small trees, and so should take over sooner.
_SIEVE_GAIN = 3


class Sums(NamedTuple):
    """`start` plus the leaves of a grove, whose branches are here as flat `words`."""

    words: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    sets: np.ndarray
    starts: np.ndarray
    start: np.ndarray
    block: int
    has_sets: bool


@inline
def _add_leaves(sums: Sums, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    cells, has_rules = viewed(rows, (rows.size,)), sums.has_sets
    for at in range(len(cells)):
        has_rules |= cells[at] != cells[at]
    for i in range(len(out)):
        for k in range(out.shape[1]):
            out[i, k] = sums.start[k]
    active, set_starts, exits, spread, no_exits = space
    state = Walk(
        sums.words, sums.thresholds, sums.values, sums.sets, sums.starts,
        active, set_starts, exits, spread, sums.block, has_rules, False,
    )  # fmt: skip
    _descend(state, rows, cells, out, no_exits)
    return 0


def plan_coding(model: Any) -> Plan:
    """Plan the checking of a model's raw columns, and the coding of its nominal ones."""
    width, categories = model._width, model.categories_
    coders_of(categories)
    coding, levels = numbered(categories, width)
    steps = basic.checked(width, True, basic.FINITE), *coding
    return Plan(width, steps, levels=levels, sources=(categories, *categories.values()))


def plan_sums(model: Any, grove: Grove, start: np.ndarray) -> Plan:
    """Plan what `Predictor.sums` gives, from a model's raw columns."""
    width = model._width
    like = np.broadcast_to(0.0, (_BLOCK_ROWS, width))
    state = walk.begin(grove, like, False)
    trees = state.words, state.thresholds, state.values, state.sets, state.starts
    sums = Sums(*trees, frozen(np.array(start, float)), state.block, grove.has_sets)
    no_exits = np.empty((0, 1), np.intp)
    space = state.active, state.set_starts, state.exits, state.spread, no_exits
    cost = walk.row_cost(grove, like) + 0.1 * width
    if sieve.suits(grove):
        cost *= _SIEVE_GAIN
    return plan_coding(model).then(Stage(_add_leaves, sums, len(start), cost, space))


def plan_answer(model: Any, ask: Ask, means: Plan) -> Plan:
    """Go on from mean leaves: to a regressor's values, or a classifier's shares or class."""
    if "classes_" not in vars(model):
        only(ask, "predict")
        return means.flat_if_narrow()
    only(ask, "predict", "predict_proba")
    labelled = means.then(basic.chosen(means.width)).labelled(model.classes_)
    return labelled if ask.method == "predict" else means
