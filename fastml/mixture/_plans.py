"""How fitted mixtures answer, as stages. Gaussian ones take only rows without gaps."""

from typing import Any

import numpy as np

from .._core.staging import basic
from .._core.staging.lookup import numbered
from .._core.staging.plan import Ask, Plan, only
from .._linalg.scoring import BEST, SHARES
from .._linalg.stages import scored
from ._belief import fitted_belief
from ._latent import Chances
from ._parameters import Parameters, fitted_parameters


def _answering(plan: Plan, ask: Ask, scorer: Any, cost: float) -> Plan:
    only(ask, "predict", "predict_proba")
    is_choice = ask.method == "predict"
    stage, result = (
        scored(scorer, BEST if is_choice else SHARES, cost),
        np.intp if is_choice else float,
    )
    return plan.then(stage, result=np.dtype(result), is_flat=is_choice)


def _normal(model: Any, ask: Ask, parameters: Parameters, *sources: Any) -> Plan:
    densities, sources = (
        parameters.densities(),
        (*sources, model.means_, model.precisions_cholesky_),
    )
    start = Plan(width := len(densities.origin), (basic.checked(width),), sources=sources)
    return _answering(start, ask, densities, 10 + 0.06 * densities.scales.size)


def _plan_gaussian(model: Any, ask: Ask) -> Plan:
    return _normal(model, ask, fitted_parameters(model), model.weights_)


def _plan_bayesian(model: Any, ask: Ask) -> Plan:
    belief = fitted_belief(model)
    parts = (
        belief.concentration if isinstance(belief.concentration, tuple) else [belief.concentration]
    )
    return _normal(model, ask, belief.parameters(), *parts, belief.mean_precision, belief.freedom)


def _plan_categorical(model: Any, ask: Ask) -> Plan:
    tables, categories = Chances.of(model).tables(), model.categories_
    coding, levels = numbered(dict(enumerate(categories)), width := len(categories))
    sources = model.weights_, categories, *categories, model.probabilities_, *model.probabilities_
    start = Plan(
        width, (basic.checked(width, True, basic.FINITE), *coding), levels=levels, sources=sources
    )
    return _answering(start, ask, tables, 5 + width * (1 + len(tables.offsets) / 8))


PLANS = {
    "BayesianGaussianMixture": _plan_bayesian,
    "CategoricalMixture": _plan_categorical,
    "GaussianMixture": _plan_gaussian,
}
