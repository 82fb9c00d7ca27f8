"""How fitted networks answer, as stages."""

from typing import Any, NamedTuple

import numpy as np

from .._core.jit import inline
from .._core.rows import Rows
from .._core.staging import basic
from .._core.staging.plan import EITHER, Ask, Plan, Stage, only
from .._linalg.stages import linear
from .._linalg.turned import EVERY
from ._network import IDENTITY, SOFTMAX, Network, Sheets, fitted_network
from ._outputs import new_blocks
from ._predictor import _answer
from ._products import STRIP, new_tiles


class Forward(NamedTuple):
    """A network, and the shapes of its buffers of units."""

    network: Network
    every: np.ndarray
    shapes: np.ndarray


@inline
def _go_forward(own: Forward, rows: Rows, space: Any, out: np.ndarray) -> int:
    units, tile, blocks = space
    _answer(own.network, rows, own.every, Sheets(units, own.shapes), tile, blocks, out)
    return 0


def _outputs(model: Any, ask: Ask) -> Plan:
    dtype = ask.result_type(model.coefs_[0]) if ask.is_live else model.coefs_[0].dtype
    network = fitted_network(model, dtype)
    (width, *_, n_outputs), units = network.sizes.tolist(), network.row_buffers(STRIP, True)
    space = units.values, new_tiles(1, dtype)[0], new_blocks(1, network)[0]
    # The highest sum is the likeliest class.
    is_choice = ask.method == "predict" and network.link == SOFTMAX
    own = Forward(network._replace(link=IDENTITY) if is_choice else network, EVERY, units.shapes)
    stage = Stage(
        _go_forward, own, n_outputs, network.cost(width), space, EITHER, takes_singles=True
    )
    sources = model.coefs_, model.intercepts_
    if network is not vars(model).get("_packed", [None])[0]:
        sources += (*model.coefs_, *model.intercepts_)
    return Plan(width, (basic.checked(width), stage), dtype, sources=sources)


def _plan_regressor(model: Any, ask: Ask) -> Plan:
    only(ask, "predict")
    return _outputs(model, ask).flat_if_narrow()


def _plan_classifier(model: Any, ask: Ask) -> Plan:
    only(ask, "predict", "predict_proba")
    plan = _outputs(model, ask)
    if ask.method == "predict_proba":
        return plan.then(linear([[-1.0], [1.0]], [1.0, 0.0])) if plan.width == 1 else plan
    if model.out_activation_ == "softmax":
        return plan.then(basic.chosen(plan.width)).labelled(model.classes_)
    # With one class, there is no second to choose.
    cut = 0.5 if len(model.classes_) > 1 else 1
    plan = plan.then(basic.mapped(plan.width, basic.ABOVE, cut), result=np.dtype(int))
    return plan.labelled(model.classes_) if plan.width == 1 else plan


PLANS = {"MLPClassifier": _plan_classifier, "MLPRegressor": _plan_regressor}
