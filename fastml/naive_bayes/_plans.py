"""How the fitted naive Bayes classifiers answer, as stages."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.jit import inline
from .._core.parameters import check_real
from .._core.staging import basic
from .._core.staging.lookup import numbered
from .._core.staging.plan import Ask, Plan, Stage, only, unless_shared
from .._linalg.scoring import BEST, SHARES
from .._linalg.stages import linear, scored
from . import _scorers as scorers


class Domain(NamedTuple):
    """Values are missing, or from 0 to `highest`, and may have to be whole."""

    highest: float
    is_whole: bool


@inline
def _admit(domain: Domain, rows: np.ndarray, space: Any, out: np.ndarray) -> int:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            value = out[i, j] = rows[i, j]
            if value < 0 or value > domain.highest or (domain.is_whole and value > np.floor(value)):
                return j + 1
    return 0


def _normal(model: Any, ask: Ask, wanted: int) -> Plan:
    scorer = scorers.normal_scorer(model)
    width, cost = len(scorer.origin), 10 + 0.12 * scorer.means.size
    sources = model.theta_, model.var_, model.class_prior_
    return Plan(width, (basic.checked(width), scored(scorer, wanted, cost)), sources=sources)


def _counts(model: Any, ask: Ask, wanted: int) -> Plan:
    weights, offsets = scorers.count_weights(model)
    width, stage = weights.shape[1], linear(weights, offsets, wanted)
    sources = (
        *unless_shared(model.feature_log_prob_, stage.model.model.weights),
        model.class_log_prior_,
    )
    return Plan(width, (basic.checked(width), stage), sources=sources)


def _presence(model: Any, ask: Ask, wanted: int) -> Plan:
    weights, offsets = scorers.presence_weights(model, 1)
    width, sources = weights.shape[1], (model.feature_log_prob_, model.class_log_prior_)
    if model.binarize is None:
        first = Stage(_admit, Domain(1.0, False), width, width, complaint="is not from 0 to 1")
    else:
        check_real("binarize", model.binarize)
        # In the type that NumPy compares in: a float32 0.1 is not above a Python 0.1.
        cut = np.zeros(1, ask.result_type()) + model.binarize
        first = basic.mapped(width, basic.ABOVE, cut.item())
    steps = basic.checked(width), first, linear(weights, offsets, wanted)
    return Plan(width, steps, sources=sources)


def _coded(model: Any) -> Plan:
    logs, categories = model.feature_log_prob_, model.categories_
    coding, levels = numbered(categories, len(logs))
    sources = logs, *logs, categories, *categories.values(), model.class_log_prior_
    steps = basic.checked(len(logs), True, basic.FINITE), *coding
    return Plan(len(logs), steps, levels=levels, sources=sources)


def _categories(model: Any, ask: Ask, wanted: int) -> Plan:
    plan, complaint = _coded(model), "holds a fraction or a negative number, which is no category"
    whole = Stage(_admit, Domain(np.inf, True), plan.width, plan.width, complaint=complaint)
    cost = 5 + plan.width * (1 + len(model.classes_) / 8)
    return plan.then(whole, scored(scorers.table_scorer(model), wanted, cost))


def _mixed(model: Any, ask: Ask, wanted: int) -> Plan:
    plan, scorer = _coded(model), scorers.mixed_scorer(model)
    sources = *plan.sources, model.theta_, model.var_, model.is_categorical_
    return plan.then(
        scored(scorer, wanted, 10 + plan.width + scorer.means.size / 3), sources=sources
    )


def _answering(scores: Callable[[Any, Ask, int], Plan]) -> Callable[[Any, Ask], Plan]:
    def plan(model: Any, ask: Ask) -> Plan:
        only(ask, "predict", "predict_proba")
        if ask.method == "predict":
            return scores(model, ask, BEST).labelled(model.classes_)
        return scores(model, ask, SHARES)

    return plan


PLANS = {
    "BernoulliNB": _answering(_presence),
    "CategoricalNB": _answering(_categories),
    "GaussianNB": _answering(_normal),
    "MixedNB": _answering(_mixed),
    "MultinomialNB": _answering(_counts),
}
