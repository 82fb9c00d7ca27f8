"""How a fitted PCA or filter answers, as stages."""

from typing import Any

import numpy as np

from .._core.staging import basic
from .._core.staging.plan import Ask, Plan, UnsupportedError, finite, only, unless_shared
from .._linalg.stages import linear


def whitening(model: Any) -> np.ndarray | None:
    """Return what multiplies each component in `transform`, if anything does."""
    if not model.whiten:
        return None
    sizes = np.sqrt(model.explained_variance_, dtype=float)[:, None]
    return 1 / np.where(sizes > 0, sizes, np.inf)


def _plan(model: Any, ask: Ask) -> Plan:
    only(ask, "transform")
    fitted, scales = finite(model.components_, "components_"), whitening(model)
    vectors, width = fitted if scales is None else fitted * scales, fitted.shape[1]
    sources = *unless_shared(model.components_, vectors), model.mean_, model.explained_variance_
    steps = basic.checked(width), linear(vectors, origin=model.mean_)
    return Plan(width, steps, ask.result_type(fitted), sources=sources)


def _plan_filter(model: Any, ask: Ask) -> Plan:
    only(ask, "transform")
    if not len(kept := np.flatnonzero(model.support_)):
        raise UnsupportedError("it keeps no column")
    steps = basic.checked(width := len(model.support_)), basic.picked(kept, width)
    return Plan(width, steps, ask.result_type(), sources=(model.support_,))


PLANS = {"CorrelationFilter": _plan_filter, "PCA": _plan}
