"""How fitted centres answer, as stages."""

from typing import Any

import numpy as np

from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, finite, only, unless_shared
from .._distance.stages import closest, distances


def _plan(model: Any, ask: Ask, label_type: type) -> Plan:
    centres = finite(model.cluster_centers_, "cluster_centers_")
    (_, width), sources = centres.shape, unless_shared(model.cluster_centers_, centres)
    start = Plan(width, (basic.checked(width),), sources=sources)
    if ask.method == "transform":
        return start.then(distances(centres), result=ask.result_type(centres))
    return start.then(closest(centres), result=np.dtype(label_type), is_flat=True)


def _plan_means(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "transform")
    return _plan(model, ask, np.int32)


def _plan_modes(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    return _plan(model, ask, np.intp)


PLANS = {"KMeans": _plan_means, "MeanShift": _plan_modes}
