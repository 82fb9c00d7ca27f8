"""How the fitted linear models answer, as stages."""

from typing import Any

from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, only
from .._linalg.hyperplanes import plan_classifier, plan_logistic, plan_regressor
from .._linalg.scoring import BEST, SHARES
from .._linalg.stages import scored
from ._ranks import cumulative


def _plan_generalised(model: Any, ask: Ask) -> Plan:
    plan = plan_regressor(model, ask)
    return plan.then(basic.mapped(plan.width, basic.EXP)) if model._family[1] else plan


def _plan_ordinal(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "predict_proba")
    own, is_choice = cumulative(model), ask.method == "predict"
    width, sources = len(own.weights), (model.coef_, model.thresholds_, model.ranks_)
    stage = scored(own, BEST if is_choice else SHARES, 0.2 * width + 10 * len(own.offsets))
    plan = Plan(width, (basic.checked(width), stage), sources=sources)
    return plan.labelled(model.classes_) if is_choice else plan


GENERALISED = "GammaRegressor", "PoissonRegressor", "TweedieRegressor"
REGRESSORS = "ElasticNet", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"
PLANS = dict.fromkeys(REGRESSORS, plan_regressor) | {
    "LogisticRegression": plan_logistic,
    "LogisticRegressionCV": plan_logistic,
    "MixedLinearRegression": plan_regressor,
    "Perceptron": plan_classifier,
}
PLANS |= dict.fromkeys(GENERALISED, _plan_generalised) | {
    "OrdinalLogisticRegression": _plan_ordinal
}
