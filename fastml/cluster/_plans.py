"""How fitted centres answer, as stages."""

from typing import Any

import numpy as np

from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, finite, only, unless_shared
from .._distance.stages import closest, distances
from .._linalg.scoring import SCORES
from .._linalg.stages import scored
from ._memberships import Fuzzy

_FEW_VALUES = 2**13


def _plan(model: Any, ask: Ask, label_type: type) -> Plan:
    centres = finite(model.cluster_centers_, "cluster_centers_")
    # Copies must be compared with the centres at every call.
    may_copy, width = centres.size <= _FEW_VALUES or not ask.is_live, centres.shape[1]
    sources = unless_shared(model.cluster_centers_, centres)
    start = Plan(width, (basic.checked(width),), sources=sources)
    if ask.method == "transform":
        return start.then(distances(centres), result=ask.result_type(centres))
    plan = start.then(closest(centres, may_copy), result=np.dtype(label_type), is_flat=True)
    return plan._replace(sources=(model.cluster_centers_,)) if may_copy else plan


def _plan_means(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "transform")
    return _plan(model, ask, np.int32)


def _plan_fuzzy(model: Any, ask: Ask) -> Plan:
    if ask.method != "predict_proba":
        return _plan_means(model, ask)
    own = Fuzzy.of(finite(model.cluster_centers_, "cluster_centers_"), model.fuzziness)
    steps = basic.checked(len(own.origin)), scored(own, SCORES, 10 + 0.1 * own.means.size)
    return Plan(len(own.origin), steps, sources=(model.cluster_centers_,))


def _plan_modes(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    return _plan(model, ask, np.intp)


PLANS = {"FuzzyCMeans": _plan_fuzzy, "KMeans": _plan_means, "MeanShift": _plan_modes}
