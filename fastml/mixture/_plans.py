"""How a fitted mixture answers rows without gaps, as stages."""

from typing import Any

import numpy as np

from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, only
from .._linalg.scoring import BEST, SHARES
from .._linalg.stages import scored
from ._parameters import fitted_parameters


def _plan(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "predict_proba")
    densities, is_choice = fitted_parameters(model).densities(), ask.method == "predict"
    width, cost = len(densities.origin), 10 + 0.06 * densities.scales.size
    steps = basic.checked(width), scored(densities, BEST if is_choice else SHARES, cost)
    sources = model.weights_, model.means_, model.precisions_cholesky_
    return Plan(width, steps, np.dtype(np.intp if is_choice else float), is_choice, sources=sources)


PLANS = {"GaussianMixture": _plan}
