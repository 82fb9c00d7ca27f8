"""What a model of multi-way trees answers with, and its plan."""

from typing import Any

import numpy as np

from ..._core.memory import frozen
from ..._core.staging.plan import Ask, Plan, Stage, only
from ..stages import plan_answer, plan_coding
from . import voting
from .model import Rules, Trees, from_state


def poll_of(model: Any) -> voting.Poll:
    """Return a fitted model's voters: its rules if it has them, and else its trees."""
    model._check_fitted()
    if len(model.classes_) != len(model._scales):
        raise ValueError(f"classes_ must list the {len(model._scales)} classes of the model.")
    scales = frozen(np.require(model._scales, None, ["C", "A"]))
    if model._rules is None:
        return voting.Poll(from_state(Trees, model._trees), scales)
    return voting.Poll(from_state(Rules, model._rules), scales)


def plan(model: Any, ask: Ask) -> Plan:
    """Plan the shares of the classes, or the class that is chosen."""
    only(ask, "predict", "predict_proba")
    poll = poll_of(model)
    stage = Stage(voting.tally, poll, len(poll.scales), voting.row_cost(poll), voting.scratch(poll))
    shares = plan_coding(model).then(stage)
    if model._costs is None or ask.method != "predict":
        return plan_answer(model, ask, shares)
    costs = voting.Costs(frozen(np.array(model._costs, order="C")))
    choice = Stage(voting.choose_cheapest, costs, 1, costs.matrix.size)
    return shares.then(choice).labelled(model.classes_)
